-- Describes a value as text that is equal for equal outcomes, whatever the addresses and `pairs` order.
local show

-- Tables are numbered as they are met, so that sharing and identity count too.
local function show_table(value, numbers, name)
  if numbers[value] then return "#" .. numbers[value] end
  numbers.count = numbers.count + 1
  numbers[value] = numbers.count
  if name == "list" then table.sort(value) end -- jobs append to it in any order
  local keys, parts = {}, {}
  for key in next, value do keys[#keys + 1] = key end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  for i, key in ipairs(keys) do parts[i] = key .. "=" .. show(rawget(value, key), numbers, key) end
  local metatable = getmetatable(value)
  return "{" .. table.concat(parts, " ") .. "}" .. (metatable and show(metatable, numbers) or "")
end

local function plain(ok, result)
  return ok and (type(result) == "number" or type(result) == "string") and result or ""
end

function show(value, numbers, name)
  local kind = io.type(value) or type(value)
  if kind == "table" then return show_table(value, numbers, name) end
  if kind == "function" then return "function " .. plain(pcall(value)) end
  if kind == "thread" then return "thread " .. plain(coroutine.resume(value, 0)) end
  if kind == "file" then return "file " .. value:seek "cur" end
  if kind == "userdata" or kind == "closed file" then return kind end
  return ("%q"):format(value)
end

return function(value) return show(value, { count = 0 }) end
