-- Reads a crontab's text as Debian's cron does, with supercronic's seconds and year. It looks at
-- nothing but the text: whether a schedule or a user is valid is for whoever declares the entry.

---@class sched.CrontabEntry
---@field line integer
---@field schedule string as it is written, with single spaces
---@field expression? string for `sched.cron`; nil for @reboot
---@field zone? string from CRON_TZ
---@field user? string in a system crontab
---@field text string the command, as it is written
---@field command string for the shell
---@field stdin? string
---@field if_no_program? string the line's error unless the command's first word, a weekday, is a program too
---@field variables table<string, string> those that are set above it; entries share these tables

---@class sched.CrontabNote
---@field line integer
---@field message string

---@class sched.Crontab
---@field entries sched.CrontabEntry[]
---@field errors sched.CrontabNote[]
---@field warnings sched.CrontabNote[]

---@class sched.CrontabReader
local reader = {}

local BYTE_ORDER_MARK <const> = "\u{FEFF}"

---@param text string
---@return string
local function trimmed(text) return text:match "%S.*%S" or text:match "%S" or "" end

-- Variables

---@param line string
---@return string? name nil unless the line sets a variable
---@return string value with any quotes
local function split_variable(line)
  local _, name, value = line:match "^([\"'])([^=\"']+)%1%s*=(.*)"
  if not name then name, value = line:match "^([^%s=]+)%s*=(.*)" end
  return name, trimmed(value or "")
end

---@param name string
---@param text string
---@return string? value
---@return string? problem
local function read_value(name, text)
  local quote = text:match "^[\"']"
  if quote and text:find(quote, 2, true) ~= #text then
    return nil, ("the value of %s begins with %s, so the next %s must end the line"):format(name, quote, quote)
  end
  local value = quote and text:sub(2, -2) or text
  if name == "SHELL" and value == "" then return nil, "SHELL is empty; name a shell, such as /bin/sh" end
  if (name == "CRON_TZ" or name == "TZ") and value:find "%S%s" then
    return nil, ("%s takes a zone, and nothing else on its line"):format(name)
  end
  return value
end

-- Schedules

---@param word string
---@return boolean
local function is_years(word) return (word:find "^%*[%d/]*$" or word:find "^%d%d%d%d[%d,/-]*$") ~= nil end

local WEEKDAYS <const> = { "sun", "mon", "tues?", "wedn?e?s?", "thur?s?", "fri", "satu?r?" }

---@param word string
---@return boolean
local function is_weekdays(word)
  word = word:lower():gsub("day", "")
  for _, name in ipairs(WEEKDAYS) do word = word:gsub(name, "0") end
  return word:find "^[%d*?][%d*?,/#l-]*$" ~= nil
end

---@param words string[] at least six
---@return string
local function advise_seven(words)
  return ('the sixth field is the year. For seconds first, write seven: "%s *"'):format(table.concat(words, " ", 1, 6))
end

--- How many of a line's first words are its schedule.
---@param words string[] up to eight
---@return integer? count
---@return string? message why there is none, or else a warning
local function count_fields(words)
  if words[1]:find "^@" then return 1 end
  if #words < 5 or not words[1]:find "^[%d*]" then
    return nil, ('expected five time fields and a command, NAME=value or a comment, not "%s"')
      :format(table.concat(words, " "):sub(1, 40))
  end
  local sixth = words[6] or ""
  if is_years(words[7] or "") and is_weekdays(sixth) then return 7 end
  if sixth:find "^%d" and is_years(sixth) then return 6 end
  -- A plain word such as "sun" can be a program or a user.
  if sixth:find "^%l+$" or not is_weekdays(sixth) then return 5 end
  return is_years(sixth) and 6 or nil, advise_seven(words)
end

-- Commands

--- The first bare % ends the command, and later ones end the lines of its input.
---@param text string
---@return string command with its escapes
---@return string? stdin
local function split_input(text)
  local at = text:find "[\\%%]"
  while at and text:sub(at, at) == "\\" do at = text:find("[\\%%]", at + 2) end
  local command = text:sub(1, at and at - 1)
  if not at or at == #text then return command end
  local stdin = text:sub(at + 1):gsub("\\?%%", { ["%"] = "\n", ["\\%"] = "%" })
  return command, stdin:find "\n$" and stdin or stdin .. "\n"
end

---@param line string
---@param system boolean
---@return sched.CrontabEntry? entry without its line and variables
---@return string? message why there is none, or else a warning
local function read_entry(line, system)
  local words, ends = {}, {}
  for word, after in line:gmatch "(%S+)%s*()" do
    words[#words + 1], ends[#ends + 1] = word, after
    if #words == 8 then break end
  end
  local count, message = count_fields(words)
  if not count then return nil, message end

  local schedule, user = table.concat(words, " ", 1, count), system and words[count + 1] or nil
  local text, stdin = split_input(line:sub(ends[user and count + 1 or count]))
  if not text:find "%S" then
    return nil, system and "expected a user and a command after the schedule" or "expected a command after the schedule"
  end
  return {
    schedule = schedule,
    expression = schedule:lower() ~= "@reboot" and (count == 6 and "0 " or "") .. schedule or nil,
    user = user,
    text = text,
    command = text:gsub("\\([\\%%])", "%1"),
    stdin = stdin,
    if_no_program = count == 5 and is_weekdays(words[6]) and advise_seven(words) or nil,
  }, message
end

-- Files

--- Reads every line, whatever is wrong with others.
---@param text string
---@param system boolean whether entries have a user column
---@return sched.Crontab
function reader.read(text, system)
  local crontab, variables, is_shared, number = { entries = {}, errors = {}, warnings = {} }, {}, false, 0

  ---@param notes sched.CrontabNote[]
  ---@param message? string
  local function note(notes, message)
    if message then notes[#notes + 1] = { line = number, message = message } end
  end

  ---@param name string
  ---@param value? string
  ---@param problem? string
  local function set(name, value, problem)
    note(crontab.errors, problem)
    if is_shared then
      local before = variables
      variables, is_shared = {}, false
      for key, old in pairs(before) do variables[key] = old end
    end
    variables[name] = value
  end

  ---@param entry? sched.CrontabEntry
  ---@param message? string
  local function add(entry, message)
    note(entry and crontab.warnings or crontab.errors, message)
    if not entry then return end
    entry.line, entry.variables, is_shared = number, variables, true
    entry.zone = entry.expression and variables.CRON_TZ ~= "" and variables.CRON_TZ or nil
    crontab.entries[#crontab.entries + 1] = entry
  end

  for line in (text:gsub("\r\n?", "\n") .. "\n"):gmatch "([^\n]*)\n" do
    number = number + 1
    if line:find("\0", 1, true) then
      note(crontab.errors, "there is a NUL byte; if the file is UTF-16, save it as UTF-8")
      break
    end
    line = trimmed((line:gsub("^" .. BYTE_ORDER_MARK, "")))
    if line:find "^[^#]" then
      local name, value = split_variable(line)
      if name then set(name, read_value(name, value)) else add(read_entry(line, system)) end
    end
  end
  return crontab
end

-- Names

local LONGEST_NAME <const> = 180 -- the status and the metrics cut a name at 200 bytes

--- FNV-1a.
---@param text string
---@return string
local function digest(text)
  local hash = 0x811c9dc5
  for i = 1, #text do hash = (hash ~ text:byte(i)) * 0x01000193 & 0xffffffff end
  return ("%08x"):format(hash)
end

--- What the entry's task is called: its line, so that no other line affects it. It is short, and UTF-8.
---@param entry sched.CrontabEntry
---@param taken table<string, integer> the names that have been given; this one is added
---@return string
function reader.name(entry, taken)
  local zone = entry.zone and "CRON_TZ=" .. entry.zone .. " " or ""
  local name = ("%s%s %s %s"):format(zone, entry.schedule, entry.user or "", entry.text):gsub("%s+", " ")
  -- The input, unlike the command, is hidden from `ps`, and so is where a password may be.
  if entry.stdin then name = ("%s%%... %s"):format(name, digest(entry.stdin):sub(1, 4)) end
  local unprintable = utf8.len(name) and "%c" or "[%c\x80-\xff]"
  name = name:gsub(unprintable, function(byte) return ("\\x%02x"):format(byte:byte()) end)
  if #name > LONGEST_NAME then
    name = ("%s... %s"):format(name:sub(1, utf8.offset(name, 0, LONGEST_NAME - 12) - 1), digest(name))
  end
  local unique = name
  while taken[unique] do
    taken[name] = taken[name] + 1
    unique = ("%s #%d"):format(name, taken[name])
  end
  taken[unique] = 1
  return unique
end

return reader
