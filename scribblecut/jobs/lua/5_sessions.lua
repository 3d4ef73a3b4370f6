-- Editing sessions. A session is a list of steps and the number of the last edit in them. Its
-- `stream` is the only one that may change it, and it has one job at a time.

local function drop_job_of(session)
  local job = session.job and read('job', session.job)
  if job then drop(job) end
end

function release.session(session)
  drop_job_of(session)
  pin(session.image, -1)
  redis.call('UNLINK', key('steps', session.id))
end

local function step_below(id, depth)
  return redis.call('LINDEX', key('steps', id), -1 - depth)
end

-- Take `undone` steps off the top, and put on `step`, if any.
local function advance(session, undone, covers, step)
  local bytes = session.bytes
  for _ = 1, tonumber(undone) do bytes = bytes - #redis.call('RPOP', key('steps', session.id)) end
  if step then redis.call('RPUSH', key('steps', session.id), step) end
  charge(session, bytes + (step and #step or 0))
  write(session, {covered = covers})
end

-- An operation for the stream that holds a session.
local function for_own_stream(operation)
  return function()
    local session = read('session', args.session)
    if not session then return {'no-session'} end
    if session.stream ~= args.stream then return {'taken-over'} end
    expire(session, args.idle)
    return operation(session)
  end
end

function operations.start_session()
  if read('session', args.session) then return {'ok'} end
  if not is_uploaded(args.image) then return {'no-image'} end
  local refused = refusal('bytes', args.bytes + 2 * RECORD_BYTES)
  if refused or args.trial then return refused or {'ok'} end
  local session, settings = create('session', args.session), key('staged', 'settings')
  write(session, {
    image = args.image, stream = args.stream, covered = 0, settings = redis.call('GET', settings),
  })
  charge(session, args.bytes + 2 * RECORD_BYTES)
  pin(args.image, 1)
  expire(session, args.idle)
  return {'ok'}
end

-- The last stream's job is dropped, so `covered` cannot change behind the new one's back.
function operations.resume_session()
  local session = read('session', args.session)
  if not session then return {'no-session'} end
  if not is_readable(session.format) then return {'format'} end
  drop_job_of(session)
  write(session, {stream = args.stream, format = args.format})
  expire(session, args.idle)
  return {'ok', session.settings, session.covered, step_below(session.id, 0)}
end

operations.stop_session_job = for_own_stream(function(session)
  drop_job_of(session)
  return {'ok', session.covered}
end)

operations.end_session = for_own_stream(function(session)
  drop(session)
  return {'ok'}
end)

operations.read_step = for_own_stream(function(session)
  return {'ok', step_below(session.id, args.depth)}
end)

-- A session that stores only changes is resumed from all of them.
operations.read_steps = for_own_stream(function(session)
  return {'ok', redis.call('LRANGE', key('steps', session.id), 0, -1)}
end)

operations.undo_steps = for_own_stream(function(session)
  if args.covers > tonumber(session.covered) then advance(session, args.undone, args.covers) end
  return {'ok', step_below(session.id, 0)}
end)

operations.accept_edit = for_own_stream(function(session)
  if session.job == args.id then return {'ok'} end
  if args.covers <= tonumber(session.covered) then return {'taken-over'} end
  drop_job_of(session)
  local refused = why_not_accept()
  if refused or args.trial then return refused or {'ok'} end
  write(session, {job = args.id})
  accept({
    kind = 'edit', image = session.image, session = session.id, undone = args.undone,
    covers = args.covers,
  })
  return {'ok'}
end)

-- Give a job that still waits more edits to cover. It keeps its place in the queue.
operations.amend_edit = for_own_stream(function()
  local job = read('job', args.id)
  if job and job.state == 'queued' and args.covers > tonumber(job.covers)
      and not refusal('bytes', args.bytes + RECORD_BYTES - job.bytes) then
    keep_staged('request', job.id)
    write(job, {undone = args.undone, covers = args.covers})
    charge(job, args.bytes + RECORD_BYTES)
  end
  return {'ok', job and tonumber(job.covers) == args.covers}
end)
