-- `sched queue`. It is compiled into the command.

---@type sched.Layout
local layout = ...

local sched = require "sched"

local USAGE <const> = [[
Usage: sched queue WHERE list [pending|running|dead] [-n N]   the first N jobs in each state (50)
       sched queue WHERE stats                                how many are in each state
       sched queue WHERE retry ID|KEY...                      run dead jobs again, or --all of them
       sched queue WHERE cancel ID|KEY...                     remove jobs

WHERE is an SQLite file or a postgresql:// address. For a key that is a number, write --key KEY.
]]

local SUCCESS <const>, FAILURE <const>, MISUSE <const> = 0, 1, 2
local STATES <const> = { "dead", "running", "pending" }
local DEFAULT_LIMIT <const>, MAX_LIMIT <const>, DATA_SHOWN <const> = 50, 999999, 60

---@param status integer
---@param message string
---@return integer status
local function complain(status, message)
  io.stderr:write("sched: ", layout.on_one_line(message), status == MISUSE and " (see sched queue --help)\n" or "\n")
  return status
end

---@param text? string
---@return string
local function shortened(text)
  if not text or #text <= DATA_SHOWN then return text or "" end
  return text:sub(1, DATA_SHOWN):gsub("[\xc0-\xff][\x80-\xbf]*$", "") .. "..."
end

---@param schedule? string as stored
---@return string
local function describe(schedule)
  if not schedule then return "once" end
  local kind, word, rest = schedule:match "^(%S+) %S+ (%S+) ?(.*)"
  if kind == "cron" then return rest .. " " .. word end
  return tonumber(word) and layout.schedule { kind = kind, period = tonumber(word) / 1e6 } or schedule
end

---@param due number
---@return string
local function date(due)
  return math.abs(due) < 253402300800 and os.date("!%Y-%m-%dT%H:%M:%SZ", math.floor(due)) --[[@as string]] or "never"
end

--- Returns the exit status.
---@alias sched.QueueAction fun(queue: sched.Queue): integer

--- Reads its words, and returns what to do, or else a complaint.
---@alias sched.QueueVerb fun(words: string[]): sched.QueueAction?, string?

---@type table<string, sched.QueueVerb>
local verbs = {}

function verbs.stats(words)
  if #words > 0 then return nil, "stats takes nothing more" end
  return function(queue)
    local stats = queue:stats()
    io.write(("pending %d\nrunning %d\ndead %d\n"):format(stats.pending, stats.running, stats.dead))
    return SUCCESS
  end
end

function verbs.list(words)
  local states, limit = {}, DEFAULT_LIMIT
  while words[1] do
    local word = table.remove(words, 1)
    local state = word:lower():gsub("^%-%-", "")
    if word == "-n" then
      limit = math.tointeger(tonumber(table.remove(words, 1) or "")) or 0
      if limit < 1 or limit > MAX_LIMIT then return nil, "-n must be a whole number from 1 to " .. MAX_LIMIT end
    elseif state == "pending" or state == "running" or state == "dead" then
      states[#states + 1] = state
    else
      return nil, ('list takes pending, running, dead or -n N, not "%s"'):format(word)
    end
  end
  return function(queue)
    local lines, notes = { { "ID", "STATE", "HANDLER", "KEY", "SCHEDULE", "DUE", "ATTEMPTS", "DATA", "ERROR" } }, {}
    for _, state in ipairs(#states > 0 and states or STATES) do
      local jobs = queue:list(state, limit + 1)
      if table.remove(jobs, math.min(limit, #jobs) + 1) then
        notes[#notes + 1] = ("There are more %s jobs; use -n.\n"):format(state)
      end
      for _, job in ipairs(jobs) do
        lines[#lines + 1] = {
          tostring(job.id), state, job.handler, job.key or "", describe(job.schedule), date(job.due),
          tostring(job.attempts), shortened(job.json), job.error or "",
        }
      end
    end
    io.write(#lines > 1 and layout.aligned(lines) or "There are no such jobs.\n", table.concat(notes))
    return SUCCESS
  end
end

---@param words string[]
---@param verb "retry"|"cancel"
---@param done string
---@param wanted string
---@return sched.QueueAction?, string?
local function mend(words, verb, done, wanted)
  local targets = {}
  while words[1] do
    local word = table.remove(words, 1)
    if word == "--key" and words[1] then
      targets[#targets + 1] = table.remove(words, 1)
    elseif word:find "^%-%-" then
      return nil, ("%s cannot take %s here"):format(verb, word)
    else
      targets[#targets + 1] = word:find "^%s*%d+%s*$" and math.tointeger(tonumber(word)) or word
    end
  end
  if #targets == 0 then return nil, verb .. " needs a job's id or key" end
  return function(queue)
    local status = SUCCESS
    for _, target in ipairs(targets) do
      local name = math.type(target) and "id " .. target or ('key "%s"'):format(target)
      if queue[verb](queue, target) then
        io.write(layout.on_one_line(("%s the job with %s"):format(done, name)), "\n")
      else
        status = complain(FAILURE, ("there is no %s with %s"):format(wanted, name))
      end
    end
    return status
  end
end

function verbs.retry(words)
  if #words ~= 1 or words[1] ~= "--all" then return mend(words, "retry", "Retrying", "dead job") end
  return function(queue)
    local count = queue:retry()
    io.write(("Retrying %d %s\n"):format(count, count == 1 and "job" or "jobs"))
    return SUCCESS
  end
end

function verbs.cancel(words) return mend(words, "cancel", "Cancelled", "job") end

---@param words string[]
---@return integer status
return function(words)
  for _, word in ipairs(words) do
    if word == "-h" or word == "--help" then return io.write(USAGE) and SUCCESS or FAILURE end
  end
  -- A misplaced word may be the address, so it is not repeated.
  local verb = verbs[(words[2] or ""):lower()]
  if not verb then return complain(MISUSE, "queue takes a file or an address, then list, stats, retry or cancel") end
  local action, complaint = verb(table.move(words, 3, #words, 1, {}))
  if not action then return complain(MISUSE, complaint --[[@as string]]) end
  local ok, status = pcall(function() return action(sched.queue(words[1], { create = false })) end)
  if not ok then return complain(FAILURE, (tostring(status):gsub("^sched queue:%d+: %S+: ", ""))) end
  return io.stdout:flush() and status or complain(FAILURE, "cannot write the output")
end
