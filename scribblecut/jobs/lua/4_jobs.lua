-- A job's life: accept, claim, and one end. Its class is `calls` if a caller waits for it, `jobs`
-- if it is asynchronous, and `items` if it is part of a batch.

local LARGEST_NOTICE = 32768 -- bytes of a result that travel with the news of it

local function is_open(job)
  return job.state == 'queued' or job.state == 'running'
end

-- End a job. `cause` is a word that `jobs/causes.py` explains, or `error` with the worker's own.
local function settle(job, state, cause)
  unlist(job)
  write(job, {state = state, cause = cause})
  tally('ended:' .. job.class .. ':' .. (cause or state))
  count(job.class, job.caller, -1)
  if job.image then pin(job.image, -1) end
  redis.call('UNLINK', key('request', job.id))
  local size = redis.call('STRLEN', key('result', job.id))
  charge(job, size + RECORD_BYTES)
  expire(job, job.retention)
  if after_end[job.class] then return after_end[job.class](job) end
  local small = state == 'succeeded' and size <= LARGEST_NOTICE
  local result = small and redis.call('GET', key('result', job.id)) or ''
  redis.call('PUBLISH', key('finished'), job.id .. ' ' .. result)
end

local function fail_if_late(job)
  local late = job.deadline and now > tonumber(job.deadline)
  if late then settle(job, 'failed', 'deadline') end
  return late
end

function release.job(job)
  if is_open(job) then settle(job, 'cancelled', 'cancelled') end
  redis.call('UNLINK', key('result', job.id))
end

-- Queue a job whose request is stored.
local function open_job(job, bytes, fields)
  write(job, fields)
  write(job, {attempt = 0, resends = 0, accepted = now})
  count(job.class, job.caller, 1)
  charge(job, bytes + RECORD_BYTES)
  if job.image then pin(job.image, 1) end
  enqueue(job, args.lease)
end

local function accept(fields)
  local job = create('job', args.id)
  write(job, fields)
  keep('request', job.id)
  open_job(job, args.bytes, {
    class = args.class, route = args.route, retention = args.retention, trace = args.trace,
    most_bytes = args.limits.bytes[1], deadline = args.deadline and now + args.deadline,
  })
end

local function obstacle()
  local _, workers = choose_device(args.route)
  if workers == 0 and not may_wait(args.route, args.class, true) then return {'stranded'} end
  return refusal(args.class, 1, args.class == 'calls' and math.max(workers, 1))
    or refusal('bytes', args.bytes + RECORD_BYTES)
end

function operations.accept()
  local job = read('job', args.id)
  if job then return {job.fingerprint == args.fingerprint and 'ok' or 'reused-key'} end
  if args.image and not is_uploaded(args.image) then return {'no-image'} end
  -- A hint must not crowd out a call.
  if args.hint and redis.call('EXISTS', key('ages', (choose_device(args.route)), args.class)) == 1 then
    return {'ok'}
  end
  local refused = obstacle()
  if refused or args.trial then return refused or {'ok'} end
  accept({image = args.image, fingerprint = args.fingerprint})
  return {'ok'}
end

function operations.cancel()
  local job = read('job', args.id)
  if job and is_open(job) then settle(job, 'cancelled', 'cancelled') end
  return {'ok'}
end
