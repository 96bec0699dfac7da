-- The table that `sched check` prints. It is compiled into the command.

---@class sched.ReportRow: sched.TaskInfo
---@field now number its scheduler's clock
---@field order integer
---@field times? integer
---@field starts? string of a calendar job, with their zone

---@type sched.Layout
local layout = ...

local STARTS_SHOWN <const> = 3

---@param row sched.ReportRow
---@return string
local function schedule(row)
  local text = layout.schedule(row)
  return row.times and (row.period or row.expression) and ("%s, %d times"):format(text, row.times) or text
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
    starts[i] = wait == 0 and "now" or wait == math.huge and "never" or "+" .. layout.duration(wait)
  end
  return table.concat(starts, " ")
end

---@param rows sched.ReportRow[]
---@return string
return function(rows)
  if #rows == 0 then return "The script schedules no task.\n" end
  table.sort(rows, function(a, b) return a.order < b.order or a.order == b.order and a.name < b.name end)
  local lines = { { "TASK", "SCHEDULE", "STARTS", "PLACEMENT", "WHY" } }
  for _, row in ipairs(rows) do
    lines[#lines + 1] = {
      row.name,
      schedule(row),
      row.starts or next_starts(row),
      row.placement,
      row.reason or "it only reads what it captures",
    }
  end
  return layout.aligned(lines)
end
