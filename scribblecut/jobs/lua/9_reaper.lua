-- Sends again whatever is overdue, and drops what has expired. This file comes last.

local BATCH = 200

local function due(set, from, to)
  return redis.call('ZRANGEBYSCORE', set, from, to, 'LIMIT', 0, BATCH)
end

-- Whether a job's message is still in its queue. Messages leave in the order of acceptance, so it
-- is if the next one to leave is no newer.
local function message_waits(job)
  local next = job.listed == '1' and redis.call('LINDEX', shared_queue(job), -1)
  return next and tonumber(cjson.decode(next).headers.accepted) <= tonumber(job.accepted)
end

-- Returns whether the job's id was sent.
local function resend(job)
  local pool, workers = choose_pool(job.route)
  if workers == 0 and not may_wait(job.route, job.class) then
    end_job(job, 'failed', 'stranded')
  elseif job.state == 'queued' and pool == job.device and message_waits(job) then
    -- The longer the line, the less often each job in it is looked at.
    recheck_after(job, args.lease + 10 * redis.call('LLEN', shared_queue(job)))
  else
    local lost = job.state == 'queued' and pool == job.device and job.listed == '1'
    write(job, {resends = lost and job.resends + 1 or 0})
    enqueue(job, math.min(args.lease * 2 ^ job.resends, args.longest_resend), true)
    return workers > 0
  end
end

local function forget_dead_workers(pool)
  for _, worker in ipairs(due(key('workers', pool), '-inf', now - args.worker_wait)) do
    redis.call('ZREM', key('workers', pool), worker)
    redis.call('UNLINK', key('queue', 'worker', worker))
    redis.call('HDEL', key('addresses'), worker)
  end
  if count_workers(pool) > 0 then return end
  -- Nobody will read these messages, so their jobs are looked at now.
  for _, class in ipairs(CLASSES) do
    redis.call('UNLINK', key('queue', pool, class))
    for _, id in ipairs(due(key('waiting', pool, class), now + RECHECK + 1, '+inf')) do
      redis.call('ZADD', key('waiting', pool, class), now, id)
    end
  end
end

-- A record that somebody has deleted by hand must not stop the reaping of the others.
local function for_each_due(set, id_prefix, action, ages)
  for _, name in ipairs(due(set, '-inf', now)) do
    local record = read(string.match(id_prefix .. name, '(%a+):(.*)'))
    if record then
      action(record)
    else
      redis.call('ZREM', set, name)
      if ages then redis.call('ZREM', ages, name) end
    end
  end
end

local function drop_unless_busy(record)
  local job = record.job and read('job', record.job)
  if job and is_open(job) then expire(record, args.worker_wait) else drop(record) end
end

-- Returns the jobs whose ids it sent again.
function operations.reap()
  local sent = {}
  local function look_at(job)
    if not fail_if_late(job) and resend(job) then sent[#sent + 1] = job.id end
  end

  for _, id in ipairs(args.answered) do
    local job = read('job', id)
    if job then drop(job) end
  end
  -- After an outage the workers get a lease's time to show that they are alive.
  if now - (redis.call('HGET', key('pulse'), 'reaped') or now) > GAP then
    redis.call('HSET', key('pulse'), 'grace', now + args.lease)
  end
  redis.call('HSET', key('pulse'), 'reaped', now)
  if not just_after_outage() then
    for_each_due(key('running'), 'job:', function(job)
      if tonumber(job.attempt) < args.max_attempts then return look_at(job) end
      end_job(job, 'failed', 'exhausted')
    end)
    for _, pool in ipairs(args.pools) do forget_dead_workers(pool) end
    for_each_due(key('expiry'), '', drop_unless_busy)
  end
  for _, pool in ipairs(args.pools) do
    for _, class in ipairs(CLASSES) do
      for_each_due(key('waiting', pool, class), 'job:', look_at, key('ages', pool, class))
    end
  end
  start_items()
  return sent
end

local reply = operations[ARGV[2]]()
for _, name in ipairs(args.staged) do redis.call('UNLINK', key('staged', name)) end
return reply
