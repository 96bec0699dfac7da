-- `sched crontab`: the script that makes a task of each entry. It is compiled into the command.
local sched = require "sched"

---@type sched.Layout
local layout = ...

---@class sched.CrontabRequest
---@field [integer] string the files
---@field system boolean
---@field check boolean
---@field queue? string
---@field is_root boolean
---@field folder string the working directory
---@field machine string
---@field owners sched.CrontabOwners
---@field reader sched.CrontabReader
---@field find_user fun(name?: string): sched.Account? with no name, this process's own

---@class sched.Account
---@field name string
---@field home string
---@field is_ours boolean

---@class sched.CrontabJob: sched.CrontabEntry
---@field file string
---@field name string
---@field run function

local ERRORS_SHOWN <const> = 20
local NO_SUCH_FILE <const> = 2
local FAILURES_KEPT <const> = 10
local LIST_LIMIT <const> = 1000000

---@type { file: string, line: integer, text: string }[]
local errors = {}

---@param file string
---@param line? integer
---@param message string
---@return string
local function located(file, line, message)
  return layout.on_one_line(("%s%s: %s"):format(file, line and ":" .. line or "", message))
end

---@param file string
---@param line? integer
---@param message string
local function refuse(file, line, message)
  errors[#errors + 1] = { file = file, line = line or 0, text = located(file, line, message) }
end

local function warn(...) sched.log("warning", located(...)) end

--- Raises if any line has been refused. Tasks start only once loading ends, so then none has run.
local function stop_if_refused()
  if #errors == 0 then return end
  table.sort(errors, function(a, b) return a.file < b.file or a.file == b.file and a.line < b.line end)
  local lines = {}
  for i = 1, math.min(#errors, ERRORS_SHOWN) do lines[i] = errors[i].text end
  if #errors > #lines then lines[#lines + 1] = ("and %d more"):format(#errors - #lines) end
  error(table.concat(lines, "\n"), 0)
end

---@generic T
---@param look_up fun(key: string): T
---@return fun(key: string): T
local function cached(look_up)
  local known = {}
  return function(key)
    known[key] = known[key] or { look_up(key) }
    return known[key][1]
  end
end

--- The errno from opening the path, or nil.
local open_error = cached(function(path)
  local file <close>, _, number = io.open(path)
  return not file and number or nil
end)

-- Reading

---@param path string
---@return string? text
---@return string? problem
local function read_file(path)
  if path == "-" then return io.read "a" end
  local file <close>, problem = io.open(path, "rb")
  if not file then return nil, assert(problem):sub(#path + #": " + 1) end
  return file:read "a"
end

--- A sixth field such as "mon" would be taken for the program, as would a user without --system.
---@param job sched.CrontabJob
---@param find_user fun(name: string): sched.Account?
local function check_program(job, find_user)
  local word = job.command:match "^([%l_][%w_-]*)%s+%S"
  if not word or not (job.if_no_program or find_user(word)) then return end
  for folder in (job.variables.PATH or os.getenv "PATH" or ""):gmatch "[^:]+" do
    if not open_error(folder .. "/" .. word) then return end
  end
  if job.if_no_program then return refuse(job.file, job.line, job.if_no_program) end
  local tell = word == "root" and refuse or warn
  tell(job.file, job.line, ('"%s" is a user, and not a program; for a user column, add --system'):format(word))
end

---@param job sched.CrontabJob
---@param account? sched.Account
---@param request sched.CrontabRequest
local function check_user(job, account, request)
  if not account then
    local tell = request.check and warn or refuse
    tell(job.file, job.line, ('there is no user "%s" on this machine'):format(job.user))
  elseif not (account.is_ours or request.is_root or request.check) then
    refuse(job.file, job.line, ('only root can run an entry as "%s"'):format(job.user))
  end
end

---@param job sched.CrontabJob
---@param account? sched.Account
---@return function
local function command_for(job, account)
  local env, own_home = { SHELL = "/bin/sh", HOME = account and account.home or "/" }, os.getenv "HOME"
  -- A host that has dropped its privileges may still have root's.
  if not job.user and own_home and not open_error(own_home) then env.HOME = own_home end
  for name, value in pairs(job.variables) do env[name] = value end
  env.LOGNAME = account and account.name or env.LOGNAME
  local cwd = open_error(env.HOME) == NO_SUCH_FILE and "/" or env.HOME
  if cwd ~= env.HOME and job.variables.HOME then warn(job.file, job.line, "HOME does not exist, so this runs in /") end
  return sched.command({ env.SHELL, "-c", job.command },
    { env = env, cwd = cwd, stdin = job.stdin, user = job.user, max_output = 0 })
end

---@param request sched.CrontabRequest
---@return sched.CrontabJob[]
local function read_jobs(request)
  local jobs, names, find_user, own_account = {}, {}, cached(request.find_user), request.find_user()
  local mails
  for _, file in ipairs(request) do
    local text, problem = read_file(file)
    if problem then refuse(file, nil, problem) end
    local crontab = request.reader.read(text or "", request.system)
    for _, note in ipairs(crontab.errors) do refuse(file, note.line, note.message) end
    for _, note in ipairs(crontab.warnings) do warn(file, note.line, note.message) end
    for _, job in ipairs(crontab.entries) do
      ---@cast job sched.CrontabJob
      job.file, job.name = file, request.reader.name(job, names)
      if job.user then check_user(job, find_user(job.user), request) else check_program(job, find_user) end
      job.run = command_for(job, job.user and find_user(job.user) or own_account)
      mails = mails or job.variables.MAILTO and file
      jobs[#jobs + 1] = job
    end
  end
  if mails then warn(mails, nil, "MAILTO has no effect: output goes to the log") end
  return jobs
end

-- Declaring

--- Calls `declare` for each entry that has a time, and raises if any line is bad.
---@param jobs sched.CrontabJob[]
---@param declare fun(job: sched.CrontabJob)
local function declare_each(jobs, declare)
  for _, job in ipairs(jobs) do
    local ok, why = true, nil
    if job.expression then ok, why = pcall(declare, job) end
    if not ok then
      -- Without the call and the advice, which are for a script.
      local cause = tostring(why):gsub('^.-cron: ', ""):gsub('^the expression ".-" is not valid: ', "")
        :gsub("; [^;]*use every_rate.*", "")
      -- February the 31st is a common way to switch an entry off.
      local tell = cause:find "never fires" and warn or refuse
      tell(job.file, job.line, cause)
    end
  end
  stop_if_refused()
end

--- Leaves room for one more. Many an entry fails at every run, such as `test -x a && a`.
---@param queue sched.Queue
---@param name string
local function remove_old_failures(queue, name)
  local dead = queue:list("dead", LIST_LIMIT, { handler = name })
  table.sort(dead, function(a, b) return a.id > b.id end)
  for i = FAILURES_KEPT, #dead do queue:cancel(dead[i].id) end
end

---@param queue sched.Queue
---@param name string
---@param run function
---@return function
local function handler_for(queue, name, run)
  return function(_, stored_job)
    -- A program outlives its host, and a crontab's is seldom safe to repeat.
    if stored_job.attempt > 1 then
      stored_job:fail "its host was lost during the run, which may have finished; it is not started again"
    end
    local ok, why = pcall(run)
    if ok then return end
    pcall(remove_old_failures, queue, name) -- the run's own error matters more
    error(why, 0)
  end
end

--- The entries of every crontab in the queue.
---@param queue sched.Queue
---@return sched.EntryOwners
---@return table<string, string> schedules
local function stored_entries(queue)
  local owners, schedules = {}, {}
  -- A job moves between the two while they are listed.
  for _, state in ipairs { "pending", "running", "pending" } do
    for _, job in ipairs(queue:list(state, LIST_LIMIT)) do
      local list = job.schedule and job.key and (job.json or ""):match '^{%s*"crontabs"%s*:%s*(%[.*%])'
      if list then
        owners[job.key], schedules[job.key] = {}, job.schedule
        for owner in list:gmatch '"(.-)"' do table.insert(owners[job.key], owner) end
      end
    end
  end
  return owners, schedules
end

--- The queue holds only an entry's name, times and owners. A host takes the command from its own file.
---@param jobs sched.CrontabJob[]
---@param request sched.CrontabRequest
local function store(jobs, request)
  local queue, owner_of, loaded, kept, removed = sched.queue(request.queue), {}, {}, {}, {}
  for _, file in ipairs(request) do
    owner_of[file] = request.owners.of_file(file, request.folder, request.machine)
    loaded[owner_of[file]] = {}
  end
  for _, job in ipairs(jobs) do loaded[owner_of[job.file]][job.name] = job.expression and true end
  local stored, schedules = stored_entries(queue)
  local changed = request.owners.after_loading(stored, loaded, function(path)
    return open_error(path) == NO_SUCH_FILE
  end)

  local function declare(name, expression, zone)
    queue:cron(expression, name, { crontabs = changed[name] }, { key = name, tz = zone })
    changed[name] = nil
  end
  queue:batch(function()
    declare_each(jobs, function(job)
      declare(job.name, job.expression, job.zone)
      kept[#kept + 1] = job
    end)
    for name, owners in pairs(changed) do
      if #owners == 0 then
        queue:cancel(name)
        removed[#removed + 1] = name
      elseif stored[name] then
        local zone, expression = schedules[name]:match "^cron %S+ (%S+) (.*)"
        pcall(declare, name, expression, zone) -- it stays as it is if only its own machine knows the zone
      end
    end
  end)
  for _, name in ipairs(removed) do sched.log("info", ('removed "%s" from the queue'):format(name)) end
  for _, job in ipairs(kept) do queue:handle(job.name, handler_for(queue, job.name, job.run), { retry = false }) end
end

--- Only what was there at the start runs. A reload declares it again, in case it has not begun yet.
---@param jobs sched.CrontabJob[]
local function declare_reboot(jobs)
  local at_start = sched.shared "crontab"
  local is_start = at_start:incr "loads" == 1
  -- An error that nobody fetched would become the host's exit status.
  sched.configure { on_failure = function(task) pcall(task.get, task, 0) end }
  for _, job in ipairs(jobs) do
    if not job.expression and (is_start or at_start:get(job.name)) then
      at_start:set(job.name, true)
      sched.submit(job.run, { name = job.name })
    end
  end
end

---@param jobs sched.CrontabJob[]
local function list(jobs)
  local rehearsal, starts = sched.new { clock = "virtual" }, {}
  rehearsal.set_time(sched.time())
  declare_each(jobs, function(job)
    local time = rehearsal.cron(job.expression, job.run, { tz = job.zone }):info().time
    starts[job] = time and tostring(os.date("%Y-%m-%dT%H:%M:%S%z", math.floor(time))):gsub("%d%d$", ":%0")
  end)
  local lines = { { "LINE", "NEXT", "TASK" } }
  for i, job in ipairs(jobs) do
    local start = starts[job] or job.expression and "never" or "at the start"
    lines[i + 1] = { job.file .. ":" .. job.line, start, job.name }
  end
  assert(io.write(#jobs > 0 and layout.aligned(lines) or "There are no entries.\n"))
end

---@param request sched.CrontabRequest
local function declare_all(request)
  local jobs = read_jobs(request)
  if request.check then return list(jobs) end
  if request.queue then
    store(jobs, request)
  else
    declare_each(jobs, function(job) sched.cron(job.expression, job.run, { name = job.name, tz = job.zone }) end)
  end
  declare_reboot(jobs)
end

---@param request sched.CrontabRequest
---@return string? problem
return function(request)
  local ok, problem = pcall(declare_all, request)
  if not ok then return tostring(problem) end
  if request.check then return nil end
  sched.run()
  -- With no entry left to run it stays, as cron does, since a reload may bring one.
  if sched.state() == "running" then sched.sleep(math.huge) end
end
