-- Text for a terminal, shared by the command's reports.

---@type fun(code: integer): integer
local columns_of = ...

---@class sched.Layout
local layout = {}

---@type [string, number][]
local UNITS <const> = { { "d", 86400 }, { "h", 3600 }, { "m", 60 } }

---@param seconds number
---@return string
function layout.duration(seconds)
  if seconds == math.huge then return "never" end
  if seconds < 0.0009995 then return ("%.3gus"):format(seconds * 1e6) end
  if seconds < 0.9995 then return ("%.3gms"):format(seconds * 1e3) end
  if seconds < 59.95 then return ("%.3gs"):format(seconds) end
  local text, left = "", math.floor(seconds + 0.5)
  for _, unit in ipairs(UNITS) do
    if left >= unit[2] then text = ("%s%d%s"):format(text, left // unit[2], unit[1]) end
    left = left % unit[2]
  end
  return left > 0 and ("%s%ds"):format(text, left) or text
end

---@param task { kind: string, period?: number, expression?: string }
---@return string
function layout.schedule(task)
  if task.kind == "handler" then return "durable jobs" end
  if task.expression then return (task.expression:gsub("%s+", " ")) end
  if task.kind == "after" or task.kind == "at" then return "once" end
  local period = layout.duration(task.period or math.huge)
  return (task.kind == "every_rate" and "every %s" or "%s apart"):format(period)
end

---@param bytes string
---@return string
local function escaped(bytes)
  return (bytes:gsub(".", function(byte) return ("\\x%02x"):format(byte:byte()) end))
end

-- C0 and C1 controls, and the characters that break a line or reverse it.
local CONTROLS <const> = { "[\0-\31\127]", "\xc2[\x80-\x9f]", "\xe2\x80[\xa8-\xae]", "\xe2\x81[\xa6-\xa9]" }

--- Valid UTF-8 that a terminal will show and not act on.
---@param text string
---@return string
function layout.on_one_line(text)
  if not utf8.len(text) then text = text:gsub("[\x80-\xff]", escaped) end
  for _, control in ipairs(CONTROLS) do text = text:gsub(control, escaped) end
  return text
end

---@param text string valid UTF-8
---@return integer
local function width(text)
  local columns = 0
  for _, code in utf8.codes(text) do columns = columns + columns_of(code) end
  return columns
end

--- A table. Its cells may hold any bytes.
---@param lines string[][]
---@return string
function layout.aligned(lines)
  local widths, out = {}, {}
  for _, cells in ipairs(lines) do
    for i, cell in ipairs(cells) do
      cells[i] = layout.on_one_line(cell)
      widths[i] = math.max(widths[i] or 0, width(cells[i]))
    end
  end
  for _, cells in ipairs(lines) do
    while cells[#cells] == "" do cells[#cells] = nil end
    for i, cell in ipairs(cells) do
      out[#out + 1] = cell .. (i == #cells and "\n" or (" "):rep(widths[i] - width(cell) + 2))
    end
  end
  return table.concat(out)
end

return layout
