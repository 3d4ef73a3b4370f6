-- What jobs, images and sessions share: an owner, a charge in bytes, and an expiry.
--
-- The files of this folder are joined into one script, in the order of their names. Redis runs a
-- script atomically, and all times are its own clock's, in milliseconds, so any number of gateways
-- and workers may call at once. Every operation may be repeated, as when its reply was lost.
--
-- ARGV: the key prefix, the operation, and its arguments as JSON. Large values are slow through
-- Lua, so the caller writes them to `staged:NAME` in the same transaction.

local prefix, args = ARGV[1], cjson.decode(ARGV[3])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local RECORD_BYTES = 1024 -- charged for a record's own keys and fields
local operations, release, after_end = {}, {}, {}

local function key(...)
  return prefix .. table.concat({...}, ':')
end

-- A full Redis refuses a script whose first write is not a deletion, but allows any write after
-- one. Operations that store no large value must still run then, to make room, so they start so.
if #args.staged == 0 then redis.call('UNLINK', key('staged')) end

-- Version 0.1.0 stored no kind with a job. Only one that prepares an image is dropped as it ends.
local function kind_in_first_release(job)
  if job.session then return 'edit' end
  if job.batch then return 'item' end
  return job.retention == '0' and 'prepare' or 'solve'
end

local function read(record_type, id)
  local flat, record = redis.call('HGETALL', key(record_type, id)), {type = record_type, id = id}
  for i = 1, #flat, 2 do record[flat[i]] = flat[i + 1] end
  if #flat == 0 then return false end
  if record_type == 'job' then record.kind = record.kind or kind_in_first_release(record) end
  return record
end

-- Each format reads those before it.
local function is_readable(format)
  return format and tonumber(format) <= args.format
end

local function write(record, fields)
  local flat = {}
  for name, value in pairs(fields) do
    record[name] = value
    flat[#flat + 1], flat[#flat + 2] = name, value
  end
  if #flat > 0 then redis.call('HSET', key(record.type, record.id), unpack(flat)) end
end

local function create(record_type, id)
  local record = {type = record_type, id = id}
  write(record, {format = args.format, caller = args.caller})
  return record
end

-- Move a staged value into place, and return its size.
local function keep_staged(name, id)
  redis.call('RENAME', key('staged', name), key(name, id))
  return redis.call('STRLEN', key(name, id))
end

-- Add to the total of `bytes` or of a class of job, and to the caller's own.
local function add_to_usage(what, caller, amount)
  if amount == 0 then return end
  for _, field in ipairs({what, what .. ':' .. caller}) do
    if redis.call('HINCRBY', key('usage'), field, amount) == 0 then
      redis.call('HDEL', key('usage'), field)
    end
  end
end

-- Add to a count that is kept for metrics.
local function add_to_total(name, amount)
  redis.call('HINCRBY', key('totals'), name, amount or 1)
end

local function charge(record, bytes)
  add_to_usage('bytes', record.caller, bytes - (record.bytes or 0))
  write(record, {bytes = bytes})
end

-- Returns the refusal if this much more would pass a limit, and otherwise nothing.
local function refusal(what, amount, scale)
  local used = redis.call('HMGET', key('usage'), what .. ':' .. args.caller, what)
  for i, whose in ipairs({'caller', 'service'}) do
    local limit = args.limits[what][i] * (scale or 1)
    if (used[i] or 0) + amount > limit then return {'overloaded', what, whose, limit} end
  end
end

local function expire(record, after)
  redis.call('ZADD', key('expiry'), now + after, record.type .. ':' .. record.id)
end

local function drop(record)
  release[record.type](record)
  add_to_usage('bytes', record.caller, 0 - record.bytes)
  redis.call('ZREM', key('expiry'), record.type .. ':' .. record.id)
  redis.call('UNLINK', key(record.type, record.id))
end

function operations.drop()
  local record = read(args.type, args.id)
  if record then drop(record) end
  return {'ok'}
end
