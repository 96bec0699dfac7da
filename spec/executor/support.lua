-- Schedulers that are shut down after each spec, and ways to wait for events, never for time.
local command = require "spec.support.command"
local sched = require "sched"

local support = {}

local GUARD <const> = 60

--- Seconds after which a wait counts as a hang.
support.GUARD = GUARD

function support.nothing() end

--- Gives `it`, or under the named sanitizer a function that defines no spec.
function support.unless_under(sanitizer, it)
  return os.getenv "SANITIZER" == sanitizer and support.nothing or it
end

-- Schedulers

local pools = {}

local function new_pool(defaults, config)
  for key, value in pairs(config or {}) do defaults[key] = value end
  pools[#pools + 1] = sched.new(defaults)
  return pools[#pools]
end

function support.virtual(config)
  return new_pool({ clock = "virtual" }, config)
end

--- Its jobs are copied to a worker at the call, so they report through results and stores.
function support.real(config)
  return new_pool({ workers = 2, on = "worker" }, config)
end

function support.clean_up()
  for pool in function() return table.remove(pools) end do
    pool.shutdown_now()
    assert(pool.await_termination(GUARD), "a scheduler did not terminate")
  end
end

-- Waiting

local function eventually(condition)
  local deadline = sched.now() + GUARD
  while not condition() do
    if sched.now() > deadline then error("the condition never came true", 2) end
    sched.sleep "1ms"
  end
end

support.eventually = eventually

--- Gives a wrong event the chance to happen. A spec must pass however long or short this is.
function support.linger()
  sched.sleep "20ms"
end

-- Busted loads this module afresh for each file, but a store outlives it.
local counter = sched.shared "executor specs"

function support.store()
  return sched.shared("executor spec " .. counter:incr "stores")
end

--- A job stays in `hold`, keeping its worker, or in `rest`, giving it up, until `open`.
--- `await(n)` returns once n jobs have arrived.
function support.gate()
  local store, gate = support.store(), {}
  function gate.hold()
    store:incr "arrived"
    -- ThreadSanitizer delivers a signal only inside a call such as reading the clock.
    while not store:get "open" do sched.now() end
  end
  function gate.rest()
    store:incr "arrived"
    while not store:get "open" do sched.sleep "1ms" end
  end
  function gate.await(count)
    eventually(function() return (store:get "arrived" or 0) >= (count or 1) end)
  end
  function gate.open() store:set("open", true) end
  return gate
end

--- Returns a gate at which `count` workers are held, and then their tasks.
function support.occupy(pool, count)
  local gate, tasks = support.gate(), {}
  for i = 1, count or 1 do tasks[i] = pool.submit(gate.hold) end
  gate.await(count)
  return gate, table.unpack(tasks)
end

--- Stays in one C call, which no interrupt can break off, until the file "release" exists or the
--- process ends. The file "stuck" appears once it is inside.
function support.stick()
  local pipe <close> = io.popen([[
    head -c 1 >/dev/null; touch stuck
    while [ ! -e release ] && kill -0 $PPID 2>/dev/null; do sleep 0.02; done
    cat >/dev/null]], "w")
  pipe:write(("x"):rep(1 << 21))
end

function support.await_stuck()
  eventually(function() return os.remove "stuck" end)
end

-- Observing

--- Returns a list of start times, and a job for a virtual clock that adds to it. Its runs last for
--- each of the given times in turn, and the last of those from then on.
function support.recorder(pool, ...)
  local starts, lengths = {}, { ... }
  return starts, function()
    starts[#starts + 1] = pool.now()
    local length = lengths[#starts] or lengths[#lengths] or 0
    if length > 0 then pool.sleep(length) end
  end
end

function support.error_of(fn, ...)
  local ok, why = pcall(fn, ...)
  if ok then error("expected an error", 2) end
  return why
end

function support.states(tasks)
  local states = {}
  for i, task in ipairs(tasks) do states[i] = task:state() end
  return states
end

function support.count(text, pattern)
  return select(2, text:gsub(pattern, ""))
end

--- Gives a file of specs, through its `_ENV`, the helpers that most use, and cleans up after each.
function support.set_up(environment)
  for _, name in ipairs { "GUARD", "apart", "error_of", "eventually", "nothing" } do
    environment[name] = support[name]
  end
  if environment.after_each then environment.after_each(support.clean_up) end
  return support
end

-- Running apart

local RUN_BODY <const> = [[
  assert = require "luassert"
  local support = require "spec.executor.support".set_up(_G)
  local body, known = loadfile "body.luac", { _ENV = _G, sched = sched, support = support }
  for i = 1, debug.getinfo(body, "u").nups do
    local name = debug.getupvalue(body, i)
    debug.setupvalue(body, i, known[name] or support[name] or error("cannot capture " .. name))
  end
  body()
  support.clean_up()
  io.write "finished"
]]

--- Makes a spec that runs `body` in its own process, to keep its log out of the report, and then
--- hands that log to `check_log`. The body may capture only sched, support and support's fields.
function support.apart(body, check_log)
  return function()
    local result = command.run(RUN_BODY, { files = { ["body.luac"] = string.dump(body) } })
    assert(result.stdout == "finished" and result.status <= 1,
      ("status %d\n%s%s"):format(result.status, result.stdout, result.stderr))
    if check_log then check_log(result.stderr) end
  end
end

return support
