-- The words of `sched history`: what --since takes, and the table. It is compiled into the command.

---@type sched.Layout
local layout = ...

local history = {}

local WEEKDAYS <const> = { "sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday" }
local ERROR_SHOWN <const> = 100

-- A smaller number is more likely to be a count of days or hours than a time in 1970.
local LEAST_EPOCH <const>, LATEST <const> = 1e9, 1e11

--- How many days ago the word means. A weekday is the latest one, which may be today.
---@param word string
---@param is_last boolean it came after "last", so it is not today
---@return integer?
local function days_back(word, is_last)
  if word == "today" or word == "" then return 0 end
  if word == "yesterday" then return 1 end
  for number, name in ipairs(WEEKDAYS) do
    if #word >= 3 and name:sub(1, #word) == word then
      local days = (os.date "*t".wday - number) % 7
      return days == 0 and is_last and 7 or days
    end
  end
end

--- As in "14:30", "9am" or "midnight".
---@param text string
---@return integer? seconds since midnight, as a clock reads
local function time_of_day(text)
  if text == "" or text == "midnight" then return 0 end
  if text == "noon" then return 12 * 3600 end
  local clock, half = text:match "^([%d:]+) ?([ap])m$"
  local digits = clock and (clock:find ":" and clock or clock .. ":00") or text
  local hour, minute, second = (digits .. ":00"):match "^(%d%d?):([0-5]%d):([0-5]%d)[:0]*$"
  if not hour or tonumber(hour) > (half and 12 or 23) then return nil end
  return (half and hour % 12 + (half == "p" and 12 or 0) or hour) * 3600 + minute * 60 + second
end

--- As in "yesterday", "tue 9am" or "14:30". A time of day by itself is the latest one.
---@param text string
---@param is_last boolean
---@return integer? time
local function day_and_time(text, is_last)
  local word, rest = text:match "^(%a*) ?(.*)"
  if not days_back(word, is_last) then word, rest = "", text end
  local seconds = time_of_day((rest:gsub("^at ", "")))
  if not seconds or text == "" then return nil end
  local today = os.date "*t" --[[@as osdate]]
  local function on(days)
    return os.time { year = today.year, month = today.month, day = today.day - days,
      hour = seconds // 3600, min = seconds // 60 % 60, sec = seconds % 60 }
  end
  local time = on(days_back(word, is_last))
  return word == "" and time > os.time() and on(1) or time
end

---@param given string
---@param parse_age fun(text: string): number?
---@param parse_time fun(text: string): number
---@return number? seconds since the epoch
---@return string? problem
local function read_since(given, parse_age, parse_time)
  local text = given:lower():gsub("%s+", " "):match "^ ?(.-) ?$"
  local number = tonumber(text:match "^@?([%d.]+)$" or "")
  if number and (number >= LEAST_EPOCH or text:find "^@") then return number end
  if text:find "^%-?[%d.]+$" then return nil, ("it needs a unit, as in %sh or %sd"):format(text, text) end
  if text:find "^%d%d%d%d%-" then
    local valid, time = pcall(parse_time, given)
    if valid then return time end
    return nil, (tostring(time):gsub(".*is not valid: ", ""))
  end
  local bare = text:gsub("^last ", ""):gsub("^past ", "")
  local time = day_and_time(bare, bare ~= text)
  if time then return time end
  local span = bare:gsub(" ago$", ""):gsub("^an? ", ""):gsub("^%-", "")
  local age = text == "now" and 0 or parse_age(span) or #span > 2 and span:find "^%a+$" and parse_age("1 " .. span)
  if age then return os.time() - age end
  return nil, 'write it like "2h", "3 days ago", "yesterday", "tuesday 9:00" or "2031-03-30 14:30"'
end

--- Says what is wrong, if it cannot be read.
---@param given string
---@param parse_age fun(text: string): number?
---@param parse_time fun(text: string): number
---@return integer? microseconds since the epoch
function history.since(given, parse_age, parse_time)
  local time, problem = read_since(given, parse_age, parse_time)
  if time and time >= LATEST then time, problem = nil, "a number is seconds since 1970, and that is too many" end
  if time then return math.floor(time * 1e6 + 0.5) end
  io.stderr:write(layout.on_one_line(('sched: --since "%s" is not a time: %s'):format(given, problem)), "\n")
end

---@class sched.PastRun
---@field task string
---@field started number
---@field duration? number
---@field outcome string
---@field attempt integer
---@field error? string
---@field traceback? string
---@field output string
---@field printed integer

---@param message string
---@return string
local function summary(message)
  local line = message:gsub("%s*\n%s*", " ")
  return #line <= ERROR_SHOWN and line or line:sub(1, ERROR_SHOWN):gsub("[\xc0-\xff][\x80-\xbf]*$", "") .. "..."
end

--- Each line is marked, so that none can pass for a run.
---@param mark string
---@param text string
local function print_lines(mark, text)
  for line in text:gmatch "[^\n]*\n?" do
    if line ~= "" then
      local bare = line:gsub("\r?\n$", ""):gsub("\t", "    ")
      io.write("    ", mark, " ", layout.on_one_line(bare), "\n")
    end
  end
end

---@param run sched.PastRun
local function print_details(run)
  local dropped = run.printed - #run.output
  if dropped > 0 then io.write(("    (the first %d bytes were not kept)\n"):format(dropped)) end
  print_lines("|", dropped > 0 and run.output:gsub("^[\x80-\xbf]+", "") or run.output)
  if run.error and #run.error > ERROR_SHOWN then print_lines("!", run.error) end
  print_lines("!", run.traceback or "")
end

---@param runs sched.PastRun[] the newest first; one over the limit if there are more
---@param limit integer
---@param with_output boolean
function history.print(runs, limit, with_output)
  local rows = { { "STARTED", "TASK", "DURATION", "OUTCOME", "ERROR" } }
  for i = 1, math.min(#runs, limit) do
    local run = runs[i]
    rows[i + 1] = {
      os.date("%Y-%m-%d %H:%M:%S", math.floor(run.started)), run.task,
      run.duration and layout.duration(run.duration) or "-",
      run.attempt > 1 and ("%s (attempt %d)"):format(run.outcome, run.attempt) or run.outcome,
      summary(run.error or ""),
    }
  end
  if #runs == 0 then return io.write "There are no such runs.\n" end
  local index = 0
  for line in layout.aligned(rows):gmatch "[^\n]*\n" do
    io.write(line)
    if with_output and index > 0 then print_details(runs[index]) end
    index = index + 1
  end
  if #runs > limit then io.write "There are more runs; use -n.\n" end
end

return history
