-- The table that `sched check` prints. It is compiled into the command.

---@class sched.ReportRow: sched.TaskInfo
---@field now number its scheduler's clock
---@field order integer
---@field times? integer
---@field reason? string
---@field starts? string of a calendar job, with their zone

local STARTS_SHOWN <const> = 3

---@type [string, number][]
local UNITS <const> = { { "d", 86400 }, { "h", 3600 }, { "m", 60 } }

---@param seconds number
---@return string
local function duration(seconds)
  if seconds == math.huge then return "never" end
  if seconds < 0.001 then return ("%.3gus"):format(seconds * 1e6) end
  if seconds < 0.9995 then return ("%.3gms"):format(seconds * 1e3) end
  if seconds < 59.95 then return ("%.3gs"):format(seconds) end
  local text, left = "", math.floor(seconds + 0.5)
  for _, unit in ipairs(UNITS) do
    if left >= unit[2] then text = ("%s%d%s"):format(text, left // unit[2], unit[1]) end
    left = left % unit[2]
  end
  return left > 0 and ("%s%ds"):format(text, left) or text
end

---@param row sched.ReportRow
---@return string
local function schedule(row)
  if row.kind == "handler" then return "durable jobs" end
  if not row.period and not row.expression then return "once" end
  local text = row.expression and row.expression:gsub("%s+", " ")
    or (row.kind == "every_rate" and "every %s" or "%s apart"):format(duration(row.period))
  return row.times and ("%s, %d times"):format(text, row.times) or text
end

---@param row sched.ReportRow
---@return string
local function next_starts(row)
  if row.kind == "handler" then return "when one is due" end
  local first = math.max(0, row.due - row.now)
  if first == math.huge then return "never" end
  -- At a fixed delay, later starts depend on how long each run takes.
  local count = row.kind == "every_rate" and math.min(row.times or STARTS_SHOWN, STARTS_SHOWN) or 1
  local starts = {}
  for i = 1, count do
    local wait = i == 1 and first or first + (i - 1) * row.period
    starts[i] = wait == 0 and "now" or wait == math.huge and "never" or "+" .. duration(wait)
  end
  return table.concat(starts, " ")
end

---@param text string
---@return string
local function on_one_line(text)
  return (text:gsub("%c", function(c) return ("\\x%02x"):format(c:byte()) end))
end

---@param lines string[][]
---@return string
local function aligned(lines)
  local widths = {}
  for _, cells in ipairs(lines) do
    for i, cell in ipairs(cells) do
      widths[i] = math.max(widths[i] or 0, utf8.len(cell) or #cell)
    end
  end
  local out = {}
  for _, cells in ipairs(lines) do
    for i, cell in ipairs(cells) do
      local gap = i == #cells and "\n" or (" "):rep(widths[i] - (utf8.len(cell) or #cell) + 2)
      out[#out + 1] = cell .. gap
    end
  end
  return table.concat(out)
end

---@param rows sched.ReportRow[]
---@return string
return function(rows)
  if #rows == 0 then return "The script schedules no task.\n" end
  table.sort(rows, function(a, b) return a.order < b.order end)
  local lines = { { "TASK", "SCHEDULE", "STARTS", "PLACEMENT", "WHY" } }
  for _, row in ipairs(rows) do
    lines[#lines + 1] = {
      on_one_line(row.name),
      schedule(row),
      row.starts or next_starts(row),
      row.placement,
      on_one_line(row.reason or "it only reads what it captures"),
    }
  end
  return aligned(lines)
end
