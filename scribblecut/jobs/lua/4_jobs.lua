-- A job's life: accept, claim, and one end. Its class is `calls` if a caller waits for it, `jobs`
-- if it is asynchronous, and `items` if it is part of a batch.

local LARGEST_NOTICE = 32768 -- bytes of a result that is published with its job's end

local function is_open(job)
  return job.state == 'queued' or job.state == 'running'
end

-- End a job. `cause` is a word that `jobs/refusals.py` explains, or `error` with the worker's own.
local function end_job(job, state, cause)
  unschedule(job)
  write(job, {state = state, cause = cause})
  add_to_total('ended:' .. job.class .. ':' .. (cause or state))
  add_to_usage(job.class, job.caller, -1)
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
  if late then end_job(job, 'failed', 'deadline') end
  return late
end

function release.job(job)
  if is_open(job) then end_job(job, 'cancelled', 'cancelled') end
  redis.call('UNLINK', key('result', job.id))
end

-- Queue a job whose request is stored.
local function open_job(job, bytes, fields)
  write(job, fields)
  write(job, {attempt = 0, resends = 0, accepted = now})
  add_to_usage(job.class, job.caller, 1)
  charge(job, bytes + RECORD_BYTES)
  if job.image then pin(job.image, 1) end
  enqueue(job, args.lease)
end

local function accept(fields)
  local job = create('job', args.id)
  write(job, fields)
  keep_staged('request', job.id)
  open_job(job, args.bytes, {
    class = args.class, route = args.route, retention = args.retention, trace = args.trace,
    most_bytes = args.limits.bytes[1], deadline = args.deadline and now + args.deadline,
  })
end

local function why_not_accept()
  local _, workers = choose_pool(args.route)
  if workers == 0 and not may_wait(args.route, args.class, true) then return {'stranded'} end
  return refusal(args.class, 1, args.class == 'calls' and math.max(workers, 1))
    or refusal('bytes', args.bytes + RECORD_BYTES)
end

function operations.accept()
  local job = read('job', args.id)
  if job then return {job.fingerprint == args.fingerprint and 'ok' or 'reused-key'} end
  if args.image and not is_uploaded(args.image) then return {'no-image'} end
  -- Preparing an image only saves time, so it is skipped while any call waits.
  if args.kind == 'prepare' then
    local pool = choose_pool(args.route)
    if redis.call('EXISTS', key('ages', pool, 'calls')) == 1 then return {'ok'} end
  end
  local refused = why_not_accept()
  if refused or args.trial then return refused or {'ok'} end
  accept({kind = args.kind, image = args.image, fingerprint = args.fingerprint})
  return {'ok'}
end

function operations.cancel()
  local job = read('job', args.id)
  if job and is_open(job) then end_job(job, 'cancelled', 'cancelled') end
  return {'ok'}
end
