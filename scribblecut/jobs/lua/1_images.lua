-- Uploaded images. A job or a session pins its image, which cannot expire until it lets go.

function release.image(image)
  redis.call('UNLINK', key('pixels', image.id))
end

local function pin(id, change)
  local image = read('image', id)
  if not image then return end
  write(image, {pins = image.pins + change})
  if image.pins > 0 then
    redis.call('ZREM', key('expiry'), 'image:' .. id)
  elseif image.deleted then
    drop(image)
  else
    expire(image, image.idle)
  end
end

local function is_uploaded(id)
  local image = read('image', id)
  return image and not image.deleted and is_readable(image.format)
end

function operations.store_image()
  if read('image', args.id) then return {'ok'} end
  local refused = refusal('bytes', args.bytes + RECORD_BYTES)
  if refused or args.trial then return refused or {'ok'} end
  local image = create('image', args.id)
  write(image, {pins = 0, idle = args.idle})
  charge(image, keep_staged('pixels', args.id) + RECORD_BYTES)
  pin(args.id, 0)
  return {'ok'}
end

function operations.delete_image()
  local image = read('image', args.id)
  if image then
    write(image, {deleted = 1})
    pin(args.id, 0)
  end
  return {'ok'}
end
