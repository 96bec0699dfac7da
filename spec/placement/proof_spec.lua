-- A job leaves only on proof. Each script gets plain Lua's result, and says where its jobs ran.
local script = require "spec.support.script"
local holds = script.holds_in_both

local COUNTER <const> = [[
  LOADS = (LOADS or 0) + 1
  local n, counter = 0, {}
  function counter.add() n = n + 1; return n end
  function counter.double(x) return 2 * x end
  return counter
]]

local FILES <const> = { ["counter.lua"] = COUNTER, ["share/lua/5.4/installed.lua"] = COUNTER }

-- Its capture keeps it from starting at the call.
local PENDING <const> = "local start = { 0 }; local source = sched.submit(function() return { n = start[1] } end)"

-- Two jobs run `job` after `setup`, and `check` sees their tasks as `a` and `b`.
local function each_is_placed(placement, cases)
  for _, case in ipairs(cases) do
    it(case[1], holds(([[
      package.path = "share/lua/5.4/?.lua;" .. package.path
      %s
      local function job() %s end
      local a, b = sched.submit(job), sched.submit(job)
      assert(sched.run())
      for _, task in ipairs { a, b } do
        local reason = task:info().reason
        assert(placed(task) == %q and (reason or ""):find(%q), reason or placed(task))
      end
      assert(%s)
    ]]):format(case.setup or "", (placement == "any" and "meet(2); " or "") .. case.job, placement,
      case.reason or "", case.check), { files = FILES }))
  end
end

describe("jobs run side by side", function()
  each_is_placed("any", {
    { "with one of a file's attributes", setup = "local lfs = require 'lfs'",
      job = "return lfs.attributes('.').mode", check = "a:get() == 'directory'" },
    { "with a module's function that changes nothing", setup = "local m = require 'installed'",
      job = "return m.double(2)", check = "a:get() == 4 and LOADS == 1" },
    { "with a listed library that only they require",
      job = "return require('socket.url').escape ' '", check = "a:get() == '%20'" },
    { "with a file that they open and close",
      job = "local file <close> = io.open 'counter.lua'; return file:read(7)",
      check = "a:get() == '  LOADS'" },
    { "with random numbers that nobody has seeded", job = "return math.random(1)", check = "a:get() == 1" },
    { "with a named attribute of a file", setup = "local lfs = require 'lfs'",
      job = "return lfs.attributes('.', 'mode')", check = "a:get() == 'directory'" },
    { "with an unlisted C function in a per_worker's open",
      setup = [[local core = require "term.core"
        local tty = sched.per_worker(function() return core.isatty(io.stdin) end)]],
      job = "return tty()", check = "a:get() == false" },
    { "with an ended task's result that they read",
      setup = "local source = sched.submit(function() return { n = 1 } end); source:get().n = 2",
      job = "return source:get().n", check = "a:get() == 2" },
    { "with a pending task's plain result that they read",
      setup = PENDING,
      job = "return source:get().n", check = "a:get() == 0" },
    { "with a before_run that reads what the script has changed since",
      setup = "local gate = {}; sched.configure { before_run = function() assert(gate.open) end }; gate.open = true",
      job = "return sched.now() and gate.open", check = "a:get()" },
  })
end)

describe("jobs take turns on a worker", function()
  each_is_placed("pinned", {
    { "with the state of an installed module", setup = "local m = require 'installed'",
      job = "return m.add()", reason = "'n'", check = "m.add() == 3 and LOADS == 1" },
    { "with an ended task's result that they change",
      setup = "local source = sched.submit(function() return { n = 0 } end); source:wait()",
      job = "local result = source:get(); result.n = result.n + 1", check = "source:get().n == 2" },
    { "with a before_run that counts",
      setup = "local runs, seen = 0, {}; sched.configure { before_run = function() runs = runs + 1 end }",
      job = "return seen[1]", reason = "'runs'", check = "runs == 2" },
    { "with a variable that one branch assigns and a closure captures after the join",
      setup = "local stats = { n = 0 }",
      job = [[local target = { n = 0 }
        if stats.n >= 0 then target = stats end
        local function add() target.n = target.n + 1 end
        add()]],
      check = "stats.n == 2" },
    { "with a variable that a closure captures before a loop assigns it",
      setup = "local stats = { n = 0 }",
      job = [[local target = { n = 0 }
        local function add() target.n = target.n + 1 end
        for _ = 1, 2 do add(); target = stats end]],
      check = "stats.n == 2" },
    { "with a goto forwards past a type guard", setup = "local stats = { n = 0 }",
      job = [[local value = stats
        if value.n >= 0 then goto add end
        if type(value) == "table" then return end
        ::add:: value.n = value.n + 1]],
      check = "stats.n == 2" },
    { "with a goto back to just after a type guard", setup = "local stats = { n = 0 }",
      job = [[local value = "text"
        if type(value) == "table" then return end
        ::again::
        if value.n then value.n = value.n + 1 else value = stats; goto again end]],
      check = "stats.n == 2" },
  })
end)

describe("jobs stay at home", function()
  each_is_placed("home", {
    { "to load a module, once", job = "return require('installed').add()",
      reason = "requires 'installed'", check = "b:get() == 2 and LOADS == 1" },
    { "with a require that never runs, which loads nothing",
      job = "if arg[1] then require 'counter' end", reason = "requires 'counter'", check = "not LOADS" },
    { "with an unlisted C function", setup = "local core = require 'term.core'",
      job = "return core.isatty(io.stdin)", reason = "isatty", check = "a:get() == false" },
    { "with a seed that the script has set",
      setup = "math.randomseed(7); local x, y = math.random(0), math.random(0); math.randomseed(7)",
      job = "return math.random(0)", check = "a:get() == x and b:get() == y" },
    { "with a seed that they set", job = "math.randomseed(7); return math.random(0)",
      check = "math.randomseed(7) and math.random(0) == b:get()" },
    { "with a setting of cjson's", setup = "local cjson = require 'cjson'; cjson.encode_number_precision(2)",
      job = "return cjson.encode(1.234)", check = "a:get() == '1.2'" },
    { "with a default input", setup = "io.input 'counter.lua'", job = "return io.read(4)",
      check = "a:get() .. b:get() == '  LOADS '" },
    { "with a directory that they change", setup = "local lfs = require 'lfs'",
      job = "lfs.chdir 'share'", check = "lfs.currentdir():find '/share$'" },
    { "with all the attributes of a file", setup = "local lfs = require 'lfs'",
      job = "return lfs.attributes('.')", check = "a:get().permissions:find '^rwx'" },
    { "with the permissions of a file", setup = "local lfs = require 'lfs'",
      job = "return lfs.attributes('.', 'permissions')", check = "a:get():find '^rwx'" },
    { "with a finaliser that is a callable table",
      setup = "local n = 0; local finaliser = setmetatable({}, { __call = function() n = n + 1 end })",
      job = "setmetatable({}, { __gc = finaliser })", reason = "finaliser", check = "collectgarbage() and n == 2" },
    { "with a file that they keep", setup = "local file",
      job = "file = file or io.tmpfile(); file:write 'x'", reason = "file", check = "file:seek() == 2" },
    { "with a connection that they return", setup = "local socket = require 'socket'",
      job = "return socket.tcp()", reason = "socket", check = "a:get():close()" },
    { "with a coroutine that they return", job = "return coroutine.create(math.abs)",
      reason = "coroutine", check = "select(2, coroutine.resume(a:get(), -1)) == 1" },
    { "with a pending task's result that they change",
      setup = PENDING,
      job = "local result = source:get(); result.n = result.n + 1", check = "source:get().n == 2" },
    { "with a pending task's result that they pass on",
      setup = PENDING,
      job = "return source:get()", check = "a:get() == source:get() and b:get() == a:get()" },
    { "with a pending task's result that is a capture",
      setup = "local token = {}; local source = sched.submit(function() return token end)",
      job = "return source:get() == token", check = "a:get()" },
    { "with a before_run that uses a file",
      setup = "local file, seen = io.tmpfile(), {}; sched.configure { before_run = function() file:write 'x' end }",
      job = "return seen[1]", reason = "'file'", check = "file:seek() == 2" },
  })

  it("with a file that they raise", holds [[
    local task = sched.submit(function() error { log = io.tmpfile() } end)
    assert(io.type(select(2, pcall(task.get, task)).log) == "file" and placed(task) == "home")
  ]])

  it("alone, with load and an environment of its own", holds [[
    local config = { n = 1 }
    local bystander = sched.submit(function() return config.n end)
    local task = sched.submit(function() return load("return n", "=text", "t", { n = 1 })() end)
    assert(sched.run() and task:get() == 1 and placed(task) == "home" and placed(bystander) == "any")
  ]])

  for name, job in pairs {
    ["load"] = "load 'return 1'",
    ["dofile"] = "dofile 'counter.lua'",
    ["debug.getupvalue"] = "debug.getupvalue(meet, 1)",
    ["_G[k]"] = "return _G[os.date()]",
    ["a write to package"] = "package.path = ''",
    ["a computed require"] = "pcall(require, os.date())",
    ["a hook that it sets"] = "sched.configure { after_run = function() end }",
  } do
    it("with all the others, if one can reach anything through " .. name, holds(([[
      local config = { n = 1 }
      local bystander = sched.submit(function() return config.n end)
      local task = sched.submit(function() %s end)
      assert(sched.run() and placed(task) == "home" and placed(bystander) == "home")
    ]]):format(job), { files = FILES }))
  end
end)

describe("the metamethods of a job's globals run as in plain Lua", function()
  for name, case in pairs {
    ["one that counts"] = { "__index = function() state.n = state.n + 1; return state.n end",
      "return NEXT + NEXT", "task:get() == 3 and seen:get() == 2 and state.n == 2" },
    ["one that makes functions"] = { "__index = function(_, tag) return function() return tag end end",
      "return html()", "task:get() == 'html'" },
    ["one that reads what the job changes"] = { "__index = function(_, name) return state[name] end",
      "STATE.n = 5; return n", "task:get() == 5" },
    ["one that is inherited"] = { "__index = setmetatable({}, { __index = function() return {} end })",
      "fresh.x = 1; return fresh.x", "task:get() == nil" },
    ["one that records assignments"] = { "__newindex = function(_, _, value) state.n = value end",
      "NEW = 7", "seen:get() == 7" },
    ["one that is another table"] = { "__newindex = state", "n = 7", "seen:get() == 7" },
  } do
    for _, env in ipairs { "_G", "{}" } do
      it(("%s, on %s"):format(name, env), holds(([[
        local state, env = { n = 0 }, %s
        env.STATE = state
        setmetatable(env, { %s })
        local task = sched.submit(load(%q, "=job", "t", env))
        local seen = sched.submit(function() return state.n end)
        assert(sched.run() and %s)
      ]]):format(env, table.unpack(case))))
    end
  end

  it("pl.strict's", holds [[
    require "pl.strict"
    local task = sched.submit(function() return mispelt end)
    raises("'mispelt' is not declared", task.get, task)
  ]])
end)

describe("a job moves all the same", function()
  it("with an unlisted C function, if it asks for a worker", holds [[
    local core = require "term.core"
    assert(sched.submit(function() core.isatty(io.stdin); return sched.worker() end, { on = "worker" }):get())
  ]])

  it("with a file that it keeps, once the command's script has ended", function()
    assert.same({ status = 0, stdout = "1\ttrue\n2\ttrue\n", stderr = "" }, script.run [[
      local file
      sched.every_delay(0, "1ms", function()
        file = file or io.tmpfile()
        print(file:write "x":seek(), sched.worker() ~= nil)
      end, { times = 2 })
    ]])
  end)
end)

describe("a job that left at the call is decided again at the next wait", function()
  for name, case in pairs {
    ["a stub"] = { "return os.time()", "function os.time() return 42 end", "task:get() == 42" },
    ["a spy"] = { "os.time()", "local calls = 0; function os.time() calls = calls + 1 end", "calls == 1" },
    ["a seed"] = { "return math.random(0)", "math.randomseed(7)",
      "math.randomseed(7) and math.random(0) == task:get()" },
    ["a default output"] = { "io.write 'x'", "local file = io.tmpfile(); io.output(file)", "file:seek() == 1" },
    ["a before_run"] = { "return 1",
      "local runs = 0; sched.configure { before_run = function() runs = runs + 1 end }", "runs == 1" },
  } do
    it("and sees " .. name, holds(([[
      local task = sched.after("1h", function() %s end)
      assert(placed(task) == "any")
      %s
      sched.sleep(0)
      task:trigger()
      assert(sched.run() and %s)
    ]]):format(table.unpack(case))))
  end

  it("and can still be cancelled or left paused", holds [[
    local function now() return os.time() end
    local cancelled, paused = sched.after("1h", now), sched.after("1h", now)
    paused:pause()
    function os.time() return 42 end
    sched.sleep(0)
    assert(cancelled:cancel() and paused:state() == "paused")
    assert(paused:resume() and paused:trigger() and paused:get() == 42)
  ]])
end)

describe("jobs that keep their state at home", function()
  it("overlap in the calls that they submit", holds [[
    local log, total = io.tmpfile(), 0
    for i = 1, 3 do
      sched.submit(function()
        local size = sched.submit(function() meet(3); return i end):get()
        total = total + size
        log:write "x"
      end)
    end
    assert(sched.run() and total == 6 and log:seek() == 3)
  ]])
end)

describe("an error", function()
  it("is one table for the hooks and for get", holds [[
    local seen = {}
    local function note(_, why) seen[#seen + 1] = why end
    sched.configure { after_run = note, on_failure = note }
    local task = sched.submit(function() error { code = 1 } end)
    sched.run()
    local _, why = pcall(task.get, task)
    assert(why.code == 1 and seen[1] == why and seen[2] == why)
  ]])
end)

describe("a shared store", function()
  it("copies a Lua library's class as it copies any table", holds [[
    local List, store = require "pl.List", sched.shared "lists"
    store:set("list", List { 1, 2 })
    local list = store:get "list"
    assert(list:join "+" == "1+2" and getmetatable(list) ~= List)
  ]])
end)

describe("a function that shifts its arguments unless the first is a string", function()
  local SETUP <const> = [[
    local config = { n = 0 }
    local function count(name, from, into)
      if type(name) ~= "string" then name, from, into = "default", name, from end
      into.n, into.name = (into.n or from.n) + 1, name
      return into.n
    end
  ]]
  each_is_placed("any", {
    { "changes nothing captured while it always gets one", setup = SETUP,
      job = "return count(config.n > 0 and 'some' or 'none', config, {})", check = "a:get() == 1 and config.n == 0" },
  })

  local function changes(name, job, setup)
    return { name, setup = (setup or "") .. SETUP, job = job, reason = "'config'", check = "config.n == 2" }
  end
  each_is_placed("pinned", {
    changes("shifts for a table", "count({}, config, {})"),
    changes("shifts for a string that may be nil",
      "local name; if not config then name = 'x' end count(name, config, {})"),
    changes("shifts for a string that may be a number", "count(config and 1 or 'x', config, {})"),
    changes("shifts for one call of two", "count('x', config, {}); assert(pcall(count, nil, config, {}))"),
    changes("shifts if `type` is not Lua's", "count('x', config, {})", "local function type() return 'table' end "),
    changes("shifts for a string that a closure has cleared",
      "local name = 'x'; (function() name = nil end)(); count(name, config, {})"),
  })
end)
