-- Puts a host's answer into words, for `sched status`, `pause`, `resume`, `trigger`, `cancel` and `reload`.
-- docs/operating.md describes the fields of the status, and control_commands.h the other answers.

---@type sched.Layout
local layout = ...
local duration = layout.duration

local RUNS_SHOWN <const> = 12
local FAILURES_SHOWN <const> = 10

---@param count integer
---@param noun string
---@return string
local function counted(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

---@param text string
---@param limit integer in characters
---@return string
local function clipped(text, limit)
  return utf8.len(text) > limit and text:sub(1, utf8.offset(text, limit + 1) - 1) .. "..." or text
end

--- Its first line, clipped.
---@param message string
---@param limit integer
---@return string
local function brief(message, limit)
  return clipped(message:gsub("[\r\n].*", "..."), limit)
end

---@param task table
---@return string
local function state(task)
  local words = task.state
  if task.running_for then
    words = ("%s %s"):format(words, duration(task.running_for))
    if task.cancelled or task.paused then words = words .. (task.cancelled and ", cancelled" or ", paused") end
  elseif task.failing and not task.paused then
    words = "failing"
  end
  return task.attempt > 1 and ("%s, attempt %d"):format(words, task.attempt) or words
end

---@param task table
---@return string
local function next_run(task)
  if not task.next_in then return "-" end
  if task.next_in < -1 then return duration(-task.next_in) .. " overdue" end
  return task.next_in <= 0 and "now" or "in " .. duration(task.next_in)
end

---@param task table
---@return string
local function strip(task)
  local marks = {}
  for i, run in ipairs(task.recent) do marks[i] = run.ok and "." or "x" end
  return table.concat(marks):sub(-RUNS_SHOWN)
end

---@param tasks table[]
---@return string
local function task_table(tasks)
  local lines = { { "TASK", "STATE", "SCHEDULE", "NEXT", "PLACEMENT", "RUNS", "FAILED", "RECENT", "ERROR" } }
  for i, task in ipairs(tasks) do
    lines[i + 1] = {
      clipped(task.name, 60), state(task), layout.schedule(task.schedule), next_run(task), task.placement,
      tostring(task.runs), tostring(task.failures), strip(task),
      task.failing and task.last_error and brief(task.last_error.message, 60) or "",
    }
  end
  return layout.aligned(lines)
end

---@param status table
---@return string
local function summary(status)
  local counts, workers, lateness = status.counts, status.workers, status.lateness
  local tasks = { counted(counts.tasks, "task") }
  for _, kind in ipairs { "running", "failing", "paused", "overdue" } do
    if counts[kind] > 0 then tasks[#tasks + 1] = ("%d %s"):format(counts[kind], kind) end
  end
  return ("%s: %s, pid %d, up %s, %d of %s busy\n%s; %s, %d failed; late by %s (median), %s (99%%)\n"):format(
    layout.on_one_line(status.script), status.state, status.pid, duration(status.time - status.started),
    workers.busy, counted(workers.limit, "worker"), table.concat(tasks, ", "), counted(counts.runs, "run"),
    counts.failures, duration(lateness.p50), duration(lateness.p99))
end

---@param status table
---@return string?
local function reload_note(status)
  local failure = status.reload_error
  return failure and ("The last reload failed %s ago, so the tasks stay as they were: %s\n"):format(
    duration(math.max(0, status.time - failure.time)), layout.on_one_line(brief(failure.message, 300)))
end

---@param status table
---@param search? string
---@return string?
local function page_note(status, search)
  local shown, last = #status.tasks, status.offset + #status.tasks
  if search and status.total == 0 then return ('No task has "%s" in its name.\n'):format(layout.on_one_line(search)) end
  if shown == status.total then return nil end
  if shown == 0 then return ("None of the %s is on this page.\n"):format(counted(status.total, "task")) end
  local more = last < status.total and ("; for more, add --offset %d"):format(last) or ""
  return ("Tasks %d to %d of %d%s.\n"):format(status.offset + 1, last, status.total, more)
end

---@param status table
---@param search? string
---@return string?
local function failure_table(status, search)
  local lines = { { "FAILED", "TASK", "TIMES", "ERROR" } }
  for _, failure in ipairs(status.failures) do
    if #lines <= FAILURES_SHOWN then
      lines[#lines + 1] = {
        duration(math.max(0, status.time - failure.time)) .. " ago",
        clipped(failure.name, 60) .. (failure.ended and " (ended)" or ""),
        tostring(failure.count),
        search and failure.message or brief(failure.message, 120),
      }
    end
  end
  return #lines > 1 and layout.aligned(lines) or nil
end

---@param queues table[]
---@return string?
local function queue_table(queues)
  local lines = { { "QUEUE", "PENDING", "RUNNING", "DEAD", "ERROR" } }
  for i, queue in ipairs(queues) do
    lines[i + 1] = { queue.name, tostring(queue.pending or "?"), tostring(queue.running or "?"),
      tostring(queue.dead or "?"), queue.error or "" }
  end
  return #queues > 0 and layout.aligned(lines) or nil
end

---@param status table
---@return string?
local function recurring_table(status)
  local lines = { { "STORED JOB", "HANDLER", "SCHEDULE", "NEXT", "QUEUE" } }
  for _, queue in ipairs(status.queues) do
    for _, job in ipairs(queue.recurring or {}) do
      local schedule = layout.schedule(job.schedule) .. (job.schedule.tz and " " .. job.schedule.tz or "")
      local next = job.next and next_run { next_in = job.next - status.time } or "running"
      lines[#lines + 1] = { job.key or "", job.handler, schedule, next, queue.name }
    end
  end
  return #lines > 1 and layout.aligned(lines) or nil
end

---@param status table
---@param search? string
local function show_status(status, search)
  local parts = { summary(status) }
  parts[#parts + 1] = reload_note(status)
  parts[#parts + 1] = #status.tasks > 0 and task_table(status.tasks) or nil
  parts[#parts + 1] = page_note(status, search)
  parts[#parts + 1] = failure_table(status, search)
  parts[#parts + 1] = queue_table(status.queues)
  parts[#parts + 1] = recurring_table(status)
  io.write(table.concat(parts, "\n"))
end

---@param reply table
---@param verb string
---@param name string in quotes
---@return string
local function ambiguity(reply, verb, name)
  local lines = { { "ID", "STATE", "SCHEDULE", "NEXT" } }
  for i, task in ipairs(reply.tasks) do
    lines[i + 1] = { task.id, state(task), layout.schedule(task.schedule), next_run(task) }
  end
  return ("%d tasks are named %s. Add --all, or choose one with: sched %s --id ID\n%s"):format(
    reply.matched, name, verb, layout.aligned(lines):sub(1, -2))
end

local DONE <const> = { pause = "paused", resume = "resumed", trigger = "triggered", cancel = "cancelled" }
local ALREADY <const> = { pause = "was already paused", resume = "was not paused", cancel = "was already cancelled" }

local OUTCOMES <const> = {
  trigger = { succeeded = "task %s succeeded", failed = "task %s failed", interrupted = "task %s was interrupted",
    unfinished = "cannot wait for task %s" },
  reload = { succeeded = "reloaded", failed = "cannot reload, so the tasks stay as they were",
    unfinished = "cannot reload" },
}

--- For a request that waited. Raises unless it succeeded.
---@param reply table
---@param verb string
---@param subject string
local function show_outcome(reply, verb, subject)
  local words = OUTCOMES[verb][reply.outcome]:format(subject)
  if reply.outcome == "succeeded" then return print(words) end
  error(reply.why == "" and words or ("%s: %s"):format(words, reply.why:gsub("\n", "\n    ")), 0)
end

--- Raises what the user should be told if the host did not do as asked.
---@param reply table
---@param verb string
---@param name? string
---@param id? string
---@param interrupt boolean
return function(reply, verb, name, id, interrupt)
  if verb == "status" then return show_status(reply, name) end
  local subject = layout.on_one_line(id or ('"%s"'):format(name))
  if reply.outcome then return show_outcome(reply, verb, subject) end
  if reply.tasks then error(ambiguity(reply, verb, subject), 0) end
  if (reply.stored or 0) > 0 then
    print(("triggered %s for %s"):format(counted(reply.stored, "stored job"), subject))
  elseif reply.stored and reply.matched > 0 then
    error(("%s handles no recurring job; enqueue one with sched queue WHERE submit"):format(subject), 0)
  elseif reply.matched == 0 then
    error(("no task %s %s; see sched status"):format(id and "has the id" or "is named", subject), 0)
  elseif reply.matched > 1 then
    print(("%s %d of the %d tasks named %s"):format(DONE[verb], reply.changed, reply.matched, subject))
  elseif reply.changed + reply.already == 0 then
    error(("cannot %s task %s: the run in progress is its last"):format(verb, subject), 0)
  else
    local outcome = reply.changed > 0 and ("%s task %s"):format(DONE[verb], subject)
      or ("task %s %s"):format(subject, ALREADY[verb])
    local goes_on = reply.running > 0 and not interrupt and verb ~= "resume"
    print(outcome .. (goes_on and "; the run in progress goes on" or "")
      .. (goes_on and verb == "cancel" and ", unless you add --interrupt" or ""))
  end
end
