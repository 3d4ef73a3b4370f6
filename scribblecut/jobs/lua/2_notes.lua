-- Notes: what a gateway remembers for a caller between calls, where every gateway finds it.

function release.note(note)
  redis.call('UNLINK', key('text', note.id))
end

function operations.read_note()
  local readable = is_readable(redis.call('HGET', key('note', args.id), 'format'))
  return {'ok', readable and redis.call('GET', key('text', args.id))}
end

function operations.write_note()
  local note = read('note', args.id)
  local refused = refusal('bytes', args.bytes + RECORD_BYTES - (note and note.bytes or 0))
  if refused or args.trial then return refused or {'ok'} end
  note = note or create('note', args.id)
  charge(note, keep_staged('text', note.id) + RECORD_BYTES)
  expire(note, args.idle)
  return {'ok'}
end
