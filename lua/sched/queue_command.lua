-- `sched queue`. It is compiled into the command.

---@type sched.Layout
local layout = ...

local sched = require "sched"

local USAGE <const> = [[
Usage: sched queue WHERE list [STATE...] [-n N]       the first N jobs in each state (50)
       sched queue WHERE stats                        how many are in each state
       sched queue WHERE get ID|KEY                   one job, with its data and result
       sched queue WHERE submit HANDLER [JSON]        enqueue a job, and print its id
       sched queue WHERE retry ID|KEY...              run dead jobs again, or --all of them
       sched queue WHERE cancel ID|KEY...             remove jobs
       sched queue WHERE purge STATE...               remove every one-shot in those states

WHERE is an SQLite file or a postgresql:// address. A STATE is pending, running, dead or done.

  --json           print JSON
  --handler NAME   only that handler's jobs, for list, stats, retry --all and purge
  --key KEY        a key that is a number; for submit, the job's key
  --after DELAY, --at TIME, --priority N, --serial VALUE, --if-exists replace|keep
                   for submit
]]

local SUCCESS <const>, FAILURE <const>, MISUSE <const> = 0, 1, 2
local STATES <const> = { "dead", "running", "pending", "done" }
local FIELDS <const> = {
  "id", "state", "handler", "key", "serial", "priority", "schedule", "due", "ended", "attempts", "data", "result",
  "error",
}
local DEFAULT_LIMIT <const>, MAX_LIMIT <const>, DATA_SHOWN <const> = 50, 999999, 60

---@type fun(value: any): string
local to_json
---@type fun(text: string): boolean
local is_json

---@param status integer
---@param message string
---@return integer status
local function complain(status, message)
  io.stderr:write("sched: ", layout.on_one_line(message), status == MISUSE and " (see sched queue --help)\n" or "\n")
  return status
end

-- ---- Showing jobs ----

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

--- Its data is as stored; or, if that is not JSON, a string.
---@param job sched.StoredJob
---@return string
local function job_as_json(job)
  local members = {}
  for _, field in ipairs(FIELDS) do
    local value = job[field == "data" and "json" or field]
    local text = value == nil and "null" or field == "data" and is_json(value) and value:gsub("^\u{feff}", "")
    members[#members + 1] = ('"%s":%s'):format(field, text or to_json(value))
  end
  return "{" .. table.concat(members, ",") .. "}"
end

---@param job sched.StoredJob
---@return string
local function job_as_text(job)
  local shown = {
    data = job.json, result = job.result ~= nil and to_json(job.result), schedule = describe(job.schedule),
    due = date(job.due), ended = job.ended and date(job.ended),
  }
  local lines = {}
  for _, field in ipairs(FIELDS) do
    local value = shown[field] or job[field]
    if value then lines[#lines + 1] = { field, tostring(value) } end
  end
  return layout.aligned(lines)
end

---@param jobs sched.StoredJob[]
---@return string
local function jobs_as_table(jobs)
  local lines = { { "ID", "STATE", "HANDLER", "KEY", "SCHEDULE", "DUE", "ATTEMPTS", "DATA", "ERROR" } }
  for i, job in ipairs(jobs) do
    lines[i + 1] = {
      tostring(job.id), job.state, job.handler, job.key or "", describe(job.schedule), date(job.due),
      tostring(job.attempts), shortened(job.json), job.error or "",
    }
  end
  return #jobs > 0 and layout.aligned(lines) or "There are no such jobs.\n"
end

-- ---- Reading the words ----

---@class sched.QueueRequest
---@field operands string[]
---@field targets (integer|string)[] the operands as ids or keys, and each --key
---@field options table<string, string> by name; one with no value has an empty one

---@param message string
local function misuse(message) error({ misuse = message }, 0) end

---@param verb string
---@param words string[]
---@param allowed string its options, of which those with a value end in =
---@return sched.QueueRequest
local function read_request(verb, words, allowed)
  local request, has_options = { operands = {}, targets = {}, options = {} }, true
  allowed = " --json " .. allowed .. " "
  while words[1] do
    local word = table.remove(words, 1)
    local name, value = word:match "^(%-%-[^=]+)=(.*)"
    name = name or word
    if has_options and word == "--" then
      has_options = false
    elseif not has_options or not word:find "^%-[-n]" then
      table.insert(request.operands, word)
      table.insert(request.targets, word:find "^%s*%d+%s*$" and math.tointeger(tonumber(word)) or word)
    elseif allowed:find(" " .. name .. "= ", 1, true) then
      value = value or table.remove(words, 1) or misuse(name .. " needs a value")
      request.options[name:match "[^-].*"] = value
      if name == "--key" then table.insert(request.targets, value) end
    elseif allowed:find(" " .. word .. " ", 1, true) then
      request.options[word:sub(3)] = ""
    else
      misuse(("%s cannot take %s"):format(verb, name))
    end
  end
  return request
end

---@param verb string
---@param request sched.QueueRequest
---@return string[]
local function read_states(verb, request)
  local asked, states = {}, {}
  for _, word in ipairs(request.operands) do
    asked[word:lower()] = true
    if not (" %s "):format(table.concat(STATES, " ")):find(" " .. word:lower() .. " ", 1, true) then
      misuse(('%s takes pending, running, dead or done, not "%s"'):format(verb, word))
    end
  end
  for _, state in ipairs(STATES) do
    if asked[state] or request.options[state] then states[#states + 1] = state end
  end
  return states
end

---@param target integer|string
---@return string
local function name_of(target) return math.type(target) and "id " .. target or ('key "%s"'):format(target) end

---@param request sched.QueueRequest
---@param done string
---@param count integer
local function report_count(request, done, count)
  io.write(request.options.json and ('{"jobs":%d}\n'):format(count)
    or ("%s %d %s\n"):format(done, count, count == 1 and "job" or "jobs"))
end

-- ---- Verbs ----

--- Checks its words before it opens the queue. Returns the exit status, or nothing for success.
---@alias sched.QueueVerb fun(request: sched.QueueRequest, open: fun(): sched.Queue): integer?

---@type table<string, sched.QueueVerb>
local verbs = {}

local OPTIONS <const> = {
  stats = "--handler=", list = "--handler= -n= --pending --running --dead --done", get = "--key=",
  submit = "--key= --after= --at= --priority= --serial= --if-exists=", retry = "--key= --all --handler=",
  cancel = "--key=", purge = "--handler= --pending --dead --done",
}

function verbs.stats(request, open)
  if #request.operands > 0 then misuse "stats takes nothing more" end
  local stats = open():stats { handler = request.options.handler }
  io.write(request.options.json and to_json(stats) .. "\n"
    or ("pending %d\nrunning %d\ndead %d\n"):format(stats.pending, stats.running, stats.dead))
end

function verbs.list(request, open)
  local states, limit = read_states("list", request), math.tointeger(tonumber(request.options.n or DEFAULT_LIMIT)) or 0
  if limit < 1 or limit > MAX_LIMIT then misuse("-n must be a whole number from 1 to " .. MAX_LIMIT) end
  local queue, jobs, notes = open(), {}, {}
  for _, state in ipairs(#states > 0 and states or STATES) do
    local found = queue:list(state, limit + 1, { handler = request.options.handler })
    if #found > limit then notes[#notes + 1] = ("There are more %s jobs; use -n.\n"):format(state) end
    for i = 1, math.min(limit, #found) do
      local job = found[i] --[[@as sched.StoredJob]]
      job.state, jobs[#jobs + 1] = state, job
    end
  end
  if request.options.json then
    local objects = {}
    for i, job in ipairs(jobs) do objects[i] = job_as_json(job) end
    io.write("[", table.concat(objects, ",\n"), "]\n")
    io.stderr:write(table.concat(notes))
  else
    io.write(jobs_as_table(jobs), table.concat(notes))
  end
end

function verbs.get(request, open)
  if #request.targets ~= 1 then misuse "get needs one job's id or key" end
  local job = open():get(request.targets[1])
  if not job then return complain(FAILURE, "there is no job with " .. name_of(request.targets[1])) end
  io.write(request.options.json and job_as_json(job) .. "\n" or job_as_text(job))
end

function verbs.submit(request, open)
  local given, handler, json = request.options, table.unpack(request.operands)
  if not handler or #request.operands > 2 then misuse "submit takes a handler's name, and then JSON as one word" end
  if json and not is_json(json) then misuse [[the data must be JSON, as in '{"cart": 7}' or '"text"']] end
  if given.after and given.at then misuse "submit takes --after or --at, not both" end
  local options = {
    json = json, key = given.key, serial = given.serial, if_exists = given["if-exists"],
    priority = given.priority and (tonumber(given.priority) or given.priority),
  }
  local queue = open()
  local id = given.at and queue:at(tonumber(given.at) or given.at, handler, nil, options)
    or queue:after(given.after or 0, handler, nil, options)
  io.write((given.json and '{"id":%d}\n' or "%d\n"):format(id))
end

---@param request sched.QueueRequest
---@param open fun(): sched.Queue
---@param verb "retry"|"cancel"
---@param done string
---@param wanted string
---@return integer status
local function mend(request, open, verb, done, wanted)
  if #request.targets == 0 then misuse(verb .. " needs a job's id or key") end
  local queue, count = open(), 0
  for _, target in ipairs(request.targets) do
    if queue[verb](queue, target) then
      count = count + 1
      if not request.options.json then print(layout.on_one_line(done .. " the job with " .. name_of(target))) end
    else
      local is_there = verb == "retry" and (queue:get(target) or {}).state == "dead"
      complain(FAILURE, (is_there and "a newer job has the key of the %s with %s" or "there is no %s with %s")
        :format(wanted, name_of(target)))
    end
  end
  if request.options.json then report_count(request, done, count) end
  return count == #request.targets and SUCCESS or FAILURE
end

function verbs.retry(request, open)
  local options = request.options
  if not options.all and not options.handler then return mend(request, open, "retry", "Retrying", "dead job") end
  if #request.targets > 0 then misuse "retry takes ids and keys, or else --all and --handler" end
  report_count(request, "Retrying", open():retry { handler = options.handler })
end

function verbs.cancel(request, open) return mend(request, open, "cancel", "Cancelled", "job") end

function verbs.purge(request, open)
  local states, count = read_states("purge", request), 0
  if #states == 0 then misuse "purge needs a state: dead, done or pending" end
  local queue = open()
  local counts = queue:batch(function()
    for _, state in ipairs(states) do queue:purge(state, { handler = request.options.handler }) end
  end)
  for _, purged in ipairs(counts) do count = count + purged end
  report_count(request, "Removed", count)
end

---@param words string[]
---@return integer? status
local function run(words)
  -- A misplaced word may be the address, so it is not repeated.
  local verb = (words[2] or ""):lower()
  if not verbs[verb] then
    misuse "queue takes a file or an address, then list, stats, get, submit, retry, cancel or purge"
  end
  local request = read_request(verb, table.move(words, 3, #words, 1, {}), OPTIONS[verb])
  return verbs[verb](request, function() return sched.queue(words[1], { create = false }) end)
end

---@param words string[]
---@param encoder fun(value: any): string
---@param checker fun(text: string): boolean
---@return integer status
return function(words, encoder, checker)
  to_json, is_json = encoder, checker
  for _, word in ipairs(words) do
    if word == "-h" or word == "--help" then return io.write(USAGE) and SUCCESS or FAILURE end
  end
  local ok, status = pcall(run, words)
  if not ok and type(status) == "table" then return complain(MISUSE, status.misuse) end
  if not ok then return complain(FAILURE, (tostring(status):gsub("^sched queue:%d+: %S+: ", ""))) end
  return io.stdout:flush() and (status or SUCCESS) or complain(FAILURE, "cannot write the output")
end
