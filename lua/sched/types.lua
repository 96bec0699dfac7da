---@meta sched
-- Definitions for lua-language-server. Add this file's folder to `workspace.library`.

---Seconds, or text such as "500ms", "5 min" or "1h30m". `math.huge` means never.
---@alias sched.Duration number|string

---Epoch seconds, or ISO 8601 text such as "2031-06-01 09:00".
---@alias sched.Time number|string

---@alias sched.Job fun(task: sched.Task): ...
---@alias sched.TaskState "pending"|"running"|"paused"|"done"|"failed"|"cancelled"
---@alias sched.Key string|number|boolean

---@class sched.Retry
---@field attempts? integer in all, the first included (3)
---@field delay? sched.Duration before the second attempt (1 s)
---@field factor? number by which each delay grows (2)
---@field max_delay? sched.Duration (1 h)

---@class sched.Options
---@field name? string shown in errors and logs (`file:line` of the function)
---@field times? integer a periodic task is done after this many runs
---@field on_error? "continue"|"stop" whether a periodic task goes on after an error
---@field missed? "all"|"once"|"skip" how many runs to make up when behind
---@field timeout? sched.Duration interrupt a run that lasts longer, as a failure
---@field retry? integer|sched.Retry attempts at each occurrence
---@field jitter? sched.Duration the most that each start is put off at random
---@field tz? string IANA zone or offset, for `cron` and `at` (the local zone)
---@field on? "auto"|"home"|"worker"
---@field group? string tasks of one group take turns

---@class sched.TaskInfo
---@field name string
---@field kind "after"|"every_rate"|"every_delay"|"at"|"cron"|"handler"
---@field state sched.TaskState
---@field placement "undecided"|"any"|"pinned"|"home"
---@field reason? string why it is pinned or at home
---@field period? number
---@field due? number the next start, on the `sched.now()` clock
---@field time? number a calendar job's next start, in epoch seconds
---@field expression? string of a cron job
---@field tz? string of a calendar job, unless it needed none
---@field runs integer
---@field failures integer
---@field missed integer runs that the `missed` option dropped, or folded into another
---@field attempt integer
---@field last_error any of the last run that failed or was interrupted

---What sched raises for a cancelled task, an interrupt or a timeout. It prints as its message.
---@class sched.Error
---@field kind "cancelled"|"timeout"
---@field message string

---@class sched.Task
local Task = {}

---@param interrupt? boolean also break off a run in progress
---@return boolean cancelled whether this call cancelled it
function Task:cancel(interrupt) end

---Waits, then returns the job's results or raises its error.
---@param timeout? sched.Duration
---@return any ...
function Task:get(timeout) end

---@param timeout? sched.Duration
---@return boolean ended the task has ended, and no run of it is in progress
function Task:wait(timeout) end

---@return sched.TaskState
function Task:state() end

---@return sched.TaskInfo
function Task:info() end

---@return boolean changed
function Task:pause() end

---@return boolean changed
function Task:resume() end

---Runs the task now, or after the run in progress.
---@return boolean changed
function Task:trigger() end

---@param delay sched.Duration from now to the next run
---@return boolean changed
function Task:reschedule(delay) end

---Calls `fn` once the task has ended, at this state's next wait or poll.
---@param fn fun(task: sched.Task)
---@return sched.Task self
function Task:on_done(fn) end

---A descriptor's number, or an object with `getfd`, `pollfd` or `fileno`.
---@alias sched.Descriptor number|table|userdata

---A table that every Lua state sees. Values go in and come out as copies.
---@class sched.Store
local Store = {}

---@param key sched.Key
---@return any
function Store:get(key) end

---@param key sched.Key
---@param value any
function Store:set(key, value) end

---@param key sched.Key
---@param step? number (1)
---@return number total
function Store:incr(key, step) end

---@param key sched.Key
---@param change fun(old: any): any may be called again, and must not wait
---@return any new
function Store:update(key, change) end

---Values that pass between jobs as copies, first in and first out. `#channel` counts them.
---@class sched.Channel
---@operator len: integer
local Channel = {}

---Waits while the channel is full. Raises if it is closed.
---@param value any anything but nil
---@param timeout? sched.Duration
---@return true? pushed
---@return "timeout"? why
function Channel:push(value, timeout) end

---Waits while the channel is empty and open.
---@param timeout? sched.Duration
---@return any value
---@return ("timeout"|"closed")? why
function Channel:pop(timeout) end

---Pops until the channel is closed and empty.
---@return fun(): any
function Channel:each() end

---Refuses further pushes. The values that it holds can still be popped.
---@return boolean was_open
function Channel:close() end

---@class sched.Config
---@field workers? integer the most threads (the cores, at least 4, and more while jobs block)
---@field keep_alive? sched.Duration an idle worker ends after this long (never)
---@field max_pending? integer more tasks than this are rejected (16,000,000)
---@field on_reject? "abort"|"caller_runs"|"discard"|"discard_oldest"|sched.RejectHandler
---@field delayed_after_shutdown? boolean (true)
---@field periodic_after_shutdown? boolean (false)
---@field grace? sched.Duration how long a stuck run can hold up an immediate shutdown (30 s)
---@field on_error? "continue"|"stop"
---@field on? "auto"|"home"|"worker"
---@field thread_name? string
---@field worker_modules? string[] each worker loads its own copy of these and their submodules; adds to the host's list
---@field on_worker_start? fun(worker: integer)|false
---@field on_worker_stop? fun(worker: integer)|false
---@field decorate? (fun(job: sched.Job, options: sched.Options): sched.Job)|false may change the options
---@field before_run? fun(task: sched.Task)|false its captures count as every job's
---@field after_run? fun(task: sched.Task, error: any)|false
---@field on_failure? fun(task: sched.Task, error: any)|false
---@field on_terminated? fun()|false
---@field memory_limit? number bytes for each Lua state, while it runs a job
---@field precise? boolean spin a little longer before each deadline
---@field clock? "real"|"virtual"

---@alias sched.RejectHandler fun(task: sched.Task, scheduler: sched.Scheduler)

---@class sched.Stats
---@field pending integer
---@field active integer
---@field completed integer runs, failed and interrupted ones included
---@field failed integer
---@field interrupted integer runs that a cancel or a shutdown broke off
---@field missed integer runs that were dropped, or folded into another
---@field cancelled integer
---@field rejected integer
---@field workers integer
---@field largest_workers integer
---@field lateness { p50: number, p90: number, p99: number, max: number } seconds

---@class sched.Scheduler
---@field _VERSION string
local sched = {}

---@param delay sched.Duration
---@param job sched.Job
---@param options? sched.Options
---@return sched.Task
function sched.after(delay, job, options) end

---Runs `job` at `initial` + k × `period`. `initial` defaults to one period.
---@param period sched.Duration
---@param job sched.Job
---@param options? sched.Options
---@return sched.Task
---@overload fun(initial: sched.Duration, period: sched.Duration, job: sched.Job, options?: sched.Options): sched.Task
function sched.every_rate(period, job, options) end

---Runs `job` again `delay` after each run ends.
---@param delay sched.Duration
---@param job sched.Job
---@param options? sched.Options
---@return sched.Task
---@overload fun(initial: sched.Duration, delay: sched.Duration, job: sched.Job, options?: sched.Options): sched.Task
function sched.every_delay(delay, job, options) end

---@param job sched.Job
---@param options? sched.Options
---@return sched.Task
function sched.submit(job, options) end

---Runs `job` once, when the wall clock reaches `time`.
---@param time sched.Time
---@param job sched.Job
---@param options? sched.Options
---@return sched.Task
function sched.at(time, job, options) end

---Runs `job` by the calendar. `missed` defaults to "once".
---@param expression string five fields, or six with the second first, or a macro such as "@daily"
---@param job sched.Job
---@param options? sched.Options
---@return sched.Task
function sched.cron(expression, job, options) end

---Waits for all, and cancels those that the timeout leaves unfinished.
---@param list (sched.Job|sched.Task)[]
---@param timeout? sched.Duration
---@return sched.Task[]
function sched.all(list, timeout) end

---Returns the results of the first to succeed, and cancels the rest.
---@param list (sched.Job|sched.Task)[]
---@param timeout? sched.Duration
---@return any ...
function sched.any(list, timeout) end

---Blocks until no task is left.
---@return boolean ok
---@return integer? failures that nobody collected
function sched.run() end

---@param duration sched.Duration
function sched.sleep(duration) end

---@class sched.ExecOptions
---@field stdin? string
---@field env? table<string, string|number|false> added to the inherited variables; false removes one
---@field cwd? string
---@field timeout? sched.Duration
---@field kill_after? sched.Duration from TERM to KILL; 5 s by default
---@field max_output? number bytes kept of each stream; 16 MiB by default
---@field check? boolean raise unless the result is `ok`
---@field output? "log"|false|fun(line: string, stream: "stdout"|"stderr") takes each line as it comes
---@field user? string the name of the user to run it as

---@class sched.ExecResult
---@field ok boolean it exited with 0 and did not time out
---@field code? integer nil if a signal ended it
---@field signal? integer
---@field timed_out boolean
---@field truncated boolean either stream was cut at `max_output`
---@field stdout string
---@field stderr string

---Runs a program, with no shell, and waits for it. Raises if it cannot start.
---@param argv (string|number)[]
---@param options? sched.ExecOptions
---@return sched.ExecResult
function sched.exec(argv, options) end

---@class sched.HttpRequest
---@field url string
---@field method? string "GET" by default, or "POST" if there is a body
---@field headers? table<string, string|number>
---@field body? string
---@field timeout? sched.Duration for the whole request, with its redirects; 30 s by default
---@field max_body? number bytes, after decompressing; 16 MiB by default
---@field redirects? integer how many to follow; 5 by default
---@field ca_file? string certificates to trust in place of the system's
---@field check? boolean raise unless the status is a 2xx

---@class sched.HttpResult
---@field ok boolean the status is a 2xx
---@field status? integer nil if there was no answer
---@field error? string why there was none
---@field headers table<string, string> by lower-case name
---@field body string
---@field url string the last one asked for, after redirects
---@field seconds number

---Makes an HTTP request and waits for the answer. Raises if the request is malformed.
---@param request string|sched.HttpRequest
---@return sched.HttpResult
function sched.http(request) end

---Makes a job that calls `exec` with `check` and `output = "log"`. Its task is named after the command line.
---@param argv (string|number)[]
---@param options? sched.ExecOptions
---@return fun(): sched.ExecResult
function sched.command(argv, options) end

---JSON's null, inside a durable job's data. It is the same value as `cjson.null`.
---@type lightuserdata
sched.null = nil

---@class sched.QueueOptions
---@field lease? sched.Duration how long a dead process keeps its claims (30 s)
---@field timeout? sched.Duration how long to wait for a lock or a connection (5 s)
---@field create? boolean make the queue if it is missing (true)

---@class sched.HandlerOptions
---@field concurrency? integer jobs at once in this process (1)
---@field retry? integer|sched.Retry|false (10 attempts)
---@field rate? string the most starts across all hosts, as in "10/s"
---@field keep? sched.Duration how long a finished job stays, with its result
---@field on_dead? fun(job: sched.DeadJob, error: string) called once a job is dead, whatever killed it
---@field timeout? sched.Duration
---@field on? "auto"|"home"|"worker"
---@field group? string

---@class sched.StoredOptions
---@field key? string names the job (for a recurring job, the handler's name)
---@field if_exists? "replace"|"keep" what to do if the key is taken ("replace")
---@field priority? integer among a handler's due jobs, the highest goes first (0)
---@field serial? string jobs with one value run one at a time
---@field json? string the data as JSON text, in place of `data`
---@field missed? "all"|"once"|"skip" for `every_rate` and `cron`
---@field tz? string for `at` and `cron`

---@class sched.JobAttempt
---@field id integer the same for every attempt
---@field attempt integer from 1
---@field fence integer grows with each claim of this job
---@field due number epoch seconds; it tells the occurrences of a recurring job apart
---@field key? string
---@field serial? string
---@field batch? { succeeded: integer, dead: integer, cancelled: integer } in a job that completes a batch

---@class sched.DeadJob: sched.JobAttempt
---@field data any

---@class sched.DurableJob: sched.JobAttempt
local DurableJob = {}

---Ends the run. The job runs again after the delay, with no attempt spent.
---@param delay sched.Duration
function DurableJob:snooze(delay) end

---Ends the run. The job is dead at once.
---@param error? any
function DurableJob:fail(error) end

---@alias sched.JobState "pending"|"running"|"dead"|"done"

---@class sched.JobFilter
---@field handler? string

---@class sched.ListedJob
---@field priority integer
---@field serial? string
---@field ended? number epoch seconds
---@field id integer
---@field handler string
---@field attempts integer
---@field due number epoch seconds
---@field json? string its data, as stored
---@field key? string
---@field schedule? string
---@field error? string

---@class sched.StoredJob: sched.ListedJob
---@field state sched.JobState
---@field data any
---@field result any

---Jobs in a database. Inside `batch`, the methods that write return nothing.
---@class sched.Queue
local Queue = {}

---@param name string
---@param fn fun(data: any, job: sched.DurableJob): any
---@param options? sched.HandlerOptions
function Queue:handle(name, fn, options) end

---@param handler string
---@param data? any
---@param options? sched.StoredOptions
---@return integer id
function Queue:submit(handler, data, options) end

---@param delay sched.Duration
---@param handler string
---@param data? any
---@param options? sched.StoredOptions
---@return integer id
function Queue:after(delay, handler, data, options) end

---@param time sched.Time
---@param handler string
---@param data? any
---@param options? sched.StoredOptions
---@return integer id
function Queue:at(time, handler, data, options) end

---@param period sched.Duration
---@param handler string
---@param data? any
---@param options? sched.StoredOptions
---@return integer id
---@overload fun(self: sched.Queue, initial: sched.Duration, period: sched.Duration, handler: string, ...): integer
function Queue:every_rate(period, handler, data, options) end

---@param delay sched.Duration
---@param handler string
---@param data? any
---@param options? sched.StoredOptions
---@return integer id
---@overload fun(self: sched.Queue, initial: sched.Duration, delay: sched.Duration, handler: string, ...): integer
function Queue:every_delay(delay, handler, data, options) end

---@param expression string
---@param handler string
---@param data? any
---@param options? sched.StoredOptions
---@return integer id
function Queue:cron(expression, handler, data, options) end

---Stores what `fn` writes in one commit, or none of it if `fn` raises.
---@param fn fun(queue: sched.Queue)
---@param options? { on_complete: string, data?: any } a job for when all of the batch's have ended
---@return (integer|boolean)[] results of its calls, in order
---@return integer? id of the `on_complete` job
function Queue:batch(fn, options) end

---@param job integer|string its id or its key
---@return sched.StoredJob?
function Queue:get(job) end

---Removes the one-shots in that state.
---@param state "pending"|"dead"|"done"
---@param filter? sched.JobFilter
---@return integer removed
function Queue:purge(state, filter) end

---@param job integer|string its id or its key
---@return boolean removed
function Queue:cancel(job) end

---Runs a dead job again. With no job it does so for all, and returns how many.
---@param job integer|string its id or its key
---@return boolean retried
---@overload fun(self: sched.Queue, filter?: sched.JobFilter): integer
function Queue:retry(job) end

---@param filter? sched.JobFilter
---@return { pending: integer, running: integer, dead: integer }
function Queue:stats(filter) end

---@param state sched.JobState
---@param limit? integer (100)
---@param filter? sched.JobFilter
---@return sched.ListedJob[]
---@overload fun(self: sched.Queue, state: sched.JobState, filter: sched.JobFilter): sched.ListedJob[]
function Queue:list(state, limit, filter) end

---@param where string an SQLite file, a postgresql:// address, or ":memory:"
---@param options? sched.QueueOptions
---@return sched.Queue
function sched.queue(where, options) end

---Runs what is due at home, and returns.
---@param budget? sched.Duration
function sched.poll(budget) end

---@return integer descriptor readable when `poll` has work
function sched.fd() end

---Moves a virtual clock on, running everything that falls due.
---@param duration sched.Duration
function sched.advance(duration) end

---Sets a virtual scheduler's wall clock, which starts at 0. `now` stays as it is.
---@param time sched.Time
function sched.set_time(time) end

---@return number seconds on the monotonic clock
function sched.now() end

---@return number seconds since the epoch
function sched.time() end

---@return integer? number nil in the script's own state
function sched.worker() end

---@param name string
---@return sched.Store
function sched.shared(name) end

---@param source sched.Descriptor
---@param timeout? sched.Duration
---@return boolean ready false at the timeout
function sched.readable(source, timeout) end

---@param target sched.Descriptor
---@param timeout? sched.Duration
---@return boolean ready false at the timeout
function sched.writable(target, timeout) end

---@param capacity? integer (no limit)
---@return sched.Channel
function sched.channel(capacity) end

---Promises that the table no longer changes, so that each worker copies it once.
---@generic T: table
---@param value T
---@return T
function sched.const(value) end

---`close` is called when the worker ends, or after both the function and the value are dropped.
---@generic T
---@param open fun(): T
---@param close? fun(resource: T)
---@return fun(): T resource this worker's own, opened on first use
function sched.per_worker(open, close) end

---@param level "debug"|"info"|"warning"|"warn"|"error"
---@param message any
---@param fields? table
function sched.log(level, message, fields) end

---@param config? sched.Config
---@return sched.Config
function sched.configure(config) end

---@param config? sched.Config
---@return sched.Scheduler
function sched.new(config) end

---Refuses new tasks. By default delayed one-shots still run, and periodic tasks are cancelled.
function sched.shutdown() end

---Also interrupts runs.
---@return sched.Task[] cancelled the tasks that were waiting
function sched.shutdown_now() end

---@param timeout? sched.Duration
---@return boolean terminated
function sched.await_termination(timeout) end

---@return "running"|"shutdown"|"terminated"
function sched.state() end

---@return sched.Task[] live oldest first
function sched.tasks() end

---@return sched.Stats
function sched.stats() end

---@return integer started
function sched.prestart() end

return sched
