-- What workers do. An attempt is known by a token, and only the latest may end its job.

local UNPLANNED_BYTES = 262144
local MOST_YIELDS = 4

local function held_job()
  local job = read('job', args.id)
  return job and job.state == 'running' and job.token == args.token and job
end

-- Put a job or an item back while a caller waits, but only a few times in a row, so that a steady
-- stream of calls cannot starve it. Returns whether it was put back.
local function yields_to_calls(job)
  if job.class == 'calls' then return false end
  local waiting = redis.call('EXISTS', key('queue', 'worker', args.worker))
  for pool in pairs(args.pools) do
    waiting = waiting + redis.call('EXISTS', key('queue', pool, 'calls'))
  end
  if waiting > 0 and redis.call('HINCRBY', key('pulse'), shared_queue(job), 1) <= MOST_YIELDS then
    deliver(job, shared_queue(job), 'RPUSH')
    return true
  end
  redis.call('HDEL', key('pulse'), shared_queue(job))
end

function operations.claim()
  local job = held_job()
  if not job then
    job = read('job', args.id)
    if not job or job.state ~= 'queued' or not args.pools[job.device] or fail_if_late(job) then
      return false
    end
    if not is_readable(job.format) then
      end_job(job, 'failed', 'format')
      return false
    end
    if yields_to_calls(job) then return false end
    unschedule(job)
    if job.attempt ~= '0' then add_to_total('retried') end
    write(job, {
      state = 'running', attempt = job.attempt + 1, token = args.token, worker = args.worker,
      resends = 0, started = now, beats = 0,
    })
  end
  redis.call('ZADD', key('running'), now + args.lease, job.id)
  local step = job.kind == 'edit' and step_below(job.session, job.undone)
  local settings = job.kind == 'item' and redis.call('HGET', key('batch', job.batch), 'settings')
  if job.kind == 'item' then start_items() end
  local waited = now - job.accepted
  return {job.kind, job.caller, waited, job.trace or '', job.image or false, step, settings}
end

function operations.holds()
  return held_job() and 1
end

-- Up to `count` of the steps that an edit starts from.
function operations.steps_of_edit()
  local job = held_job()
  if not job then return false end
  return redis.call('LRANGE', key('steps', job.session), -args.count - job.undone, -1 - job.undone)
end

function operations.commit()
  local job = held_job()
  if not job then return false end
  -- A result that is much larger than planned must still fit the caller's limit.
  local excess = redis.call('STRLEN', key('staged', 'result')) - job.bytes
  if excess > UNPLANNED_BYTES and job.most_bytes then
    local stored = redis.call('HGET', key('usage'), 'bytes:' .. job.caller)
    if stored + excess > job.most_bytes + 0 then
      end_job(job, 'failed', 'no-room')
      return false
    end
  end
  keep_staged('result', job.id)
  local image = job.image and read('image', job.image)
  if image then write(image, {[last_worker_field(job)] = job.worker}) end
  if job.kind == 'edit' then
    local step = redis.call('GET', key('staged', 'step'))
    advance(read('session', job.session), job.undone, job.covers, step)
  end
  end_job(job, 'succeeded')
  return 1
end

-- With `elsewhere`, the job goes to that device instead, if it may and a worker is there.
function operations.fail()
  local job = held_job()
  if not job then return false end
  local other = args.elsewhere and string.match(job.route, args.elsewhere .. '%S*')
  if other and count_workers(other) > 0 then
    write(job, {route = other})
    enqueue(job, args.lease, true)
  else
    keep_staged('result', job.id)
    end_job(job, 'failed', 'error')
  end
  return 1
end

-- Counts a worker as alive, unless it is leaving, and renews its leases. Returns the jobs that it
-- is working on but has lost, so that it can stop.
function operations.heartbeat()
  -- One that leaves counts as lately dead, so that calls wait for the one that replaces it.
  local until_ = args.leaving and now - 1 or now + args.lease
  for pool in pairs(args.pools) do redis.call('ZADD', key('workers', pool), until_, args.worker) end
  if args.address then redis.call('HSET', key('addresses'), args.worker, args.address) end
  local lost = {}
  for _, id in ipairs(args.ids) do
    local job = read('job', id)
    if not job or job.state ~= 'running' or job.worker ~= args.worker or fail_if_late(job) then
      lost[#lost + 1] = id
    elseif job.beats * args.beat > args.longest_solve then -- Time without Redis does not count.
      end_job(job, 'failed', 'hung')
    else
      write(job, {beats = job.beats + 1})
      redis.call('ZADD', key('running'), now + args.lease, id)
    end
  end
  return lost
end
