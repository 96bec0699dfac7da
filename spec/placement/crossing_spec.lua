local holds = require "spec.support.script".holds_in_both

-- Each makes a value, and checks the value `v` wherever it arrives.
local KINDS <const> = {
  { "nil and booleans", "{ nil, false, true }", "v[1] == nil and v[2] == false and v[3] == true" },
  { "integers and floats", "{ math.mininteger, 1.0, 0 / 0, -0.0, math.huge }",
    [[v[1] == math.mininteger and math.type(v[1]) == "integer" and math.type(v[2]) == "float"
      and v[3] ~= v[3] and 1 / v[4] < 0 and v[5] == math.huge]] },
  { "strings with NUL bytes", [[{ "a\0b", ("\0x"):rep(100000), "" }]],
    [[v[1] == "a\0b" and v[2] == ("\0x"):rep(100000) and v[3] == ""]] },
  { "cjson.null", [[{ require("cjson").null }]], [[v[1] == require("cjson").null]] },
  { "cycles and identity",
    "(function() local a, b = {}, {}; a.self, a[1], a[2], a[b] = a, b, b, a; return a end)()",
    "v.self == v and v[1] == v[2] and v[v[1]] == v" },
  { "metatables",
    [[setmetatable({}, { __index = function(_, key) return key .. "!" end, __metatable = "no" })]],
    [[v.hey == "hey!" and getmetatable(v) == "no"]] },
  { "functions with their line numbers", [[{ function() error "here" end }]],
    [[select(2, pcall(v[1])):find "^jobs.lua:1: here"]] },
  { "upvalues that functions share",
    "(function(n) return { function(k) n = k end, function() return n end } end)(0)",
    "(v[1](7) or v[2]()) == 7" },
  { "libraries and their functions", [[{ string, math.floor, print, require("lfs").mkdir }]],
    [[v[1] == string and v[2] == math.floor and v[3] == print and v[4] == require("lfs").mkdir]] },
  { "instances of a library's class", [[require "pl.List" { 1, 2 }]],
    [[getmetatable(v) == require "pl.List" and v:join "+" == "1+2"]] },
  { "standard streams", "{ io.stdout, io.stderr, io.stdin }",
    "v[1] == io.stdout and v[2] == io.stderr and v[3] == io.stdin" },
  { "the scheduler", "{ sched, sched.now }", "v[1] == sched and v[2] == sched.now" },
  { "shared stores", [[{ sched.shared "store" }]],
    [[v[1]:incr "n" == sched.shared "store":get "n"]] },
  { "per_worker functions", "{ sched.per_worker(function() return { sched.worker() } end) }",
    "v[1]() == v[1]() and v[1]()[1] == sched.worker()" },
  { "tasks", "{ sched.submit(function() return 42 end) }", "v[1]:get() == 42" },
}

describe("what crosses", function()
  for _, kind in ipairs(KINDS) do
    local name, make, check = table.unpack(kind)
    it("carries " .. name .. " as captures, results and errors", holds(([[
      local function make() return %s end
      local function check(v) assert(%s) end
      local captured = make()
      local capture = sched.submit(function() check(captured); return sched.worker() end)
      assert(sched.run() and capture:get(), "ran at home")

      local result = sched.submit(function() return make(), sched.worker() end, { on = "worker" })
      local value, worker = result:get()
      assert(worker)
      check(value)

      local failure = sched.submit(function() error(make()) end, { on = "worker" })
      check(select(2, pcall(failure.get, failure)))
    ]]):format(make, check)))
  end

  it("keeps trailing nils among results", holds [[
    assert(select("#", sched.submit(function() return nil, 1, nil, nil end):get()) == 4)
  ]])

  it("gives back the original for a capture in a result or an error", holds [[
    local NotFound, helper = { code = 404 }, function() end
    for _, wait in ipairs { sched.run, function() end } do
      local returns = sched.submit(function() return { NotFound }, helper, sched.worker() end)
      local fails = sched.submit(function() error(NotFound) end)
      wait()
      local list, f, worker = returns:get()
      assert(list[1] == NotFound and f == helper and worker)
      assert(select(2, pcall(fails.get, fails)) == NotFound)
    end
  ]])

  it("joins a returned function to the script's own variables", holds [[
    local n = 1
    G = 10
    local task = sched.submit(function() return function() return n + G end end)
    sched.run()
    n, G = 2, 20
    assert(task:get()() == 22)
  ]])

  it("gives a result that cannot move, unless its job was sent to a worker", holds [[
    local function job() return { log = io.tmpfile() } end
    assert(io.type(sched.submit(job):get().log) == "file")
    raises("file", function() sched.submit(job, { on = "worker" }):get() end)
  ]])

  it("leaves the script what a job has kept that cannot move", holds [[
    local log, state = nil, {}
    sched.submit(function() log, state.co, state.n = io.tmpfile(), coroutine.create(print), 1 end)
    assert(sched.run() and state.n == 1)
    assert(log:write "x" and coroutine.status(state.co) == "suspended")
  ]])

  it("does not leak one job's globals to another", holds [[
    sched.configure { workers = 1 }
    local function job(env)
      return load("local before = X; X = 1; return before", "=job", "t",
        setmetatable(env, { __index = _G }))
    end
    local a, b = { X = "a" }, { X = "b" }
    local first, second = sched.submit(job(a)), sched.submit(job(b))
    assert(sched.run() and first:get() == "a" and second:get() == "b")
    assert(a.X == 1 and b.X == 1 and X == nil)
  ]])

  it("raises for an undeclared global, if the script has made that an error", holds [[
    setmetatable(_G, { __index = function(_, name) error("undeclared " .. name) end })
    local task = sched.submit(function() return mispelt end)
    raises("undeclared mispelt", task.get, task)
  ]])

  it("carries a global with a long name", holds [[
    a_global_whose_name_is_well_over_forty_bytes_long = 1
    local task = sched.submit(function()
      a_global_whose_name_is_well_over_forty_bytes_long =
        a_global_whose_name_is_well_over_forty_bytes_long + 1
    end)
    assert(sched.run() and placed(task) == "pinned")
    assert(a_global_whose_name_is_well_over_forty_bytes_long == 2)
  ]])

  it("carries stripped code", holds [[
    local chunk = load(string.dump(load [=[
      local sched, n = ..., 0
      STEP = 2
      local task = sched.submit(function() n = n + STEP; return tostring(n), sched.worker() end)
      assert(sched.run() and n == 2)
      return task:get()
    ]=], true))
    local text, worker = chunk(sched)
    assert(text == "2" and worker)
  ]])

  for name, value in pairs {
    ["a file"] = "io.tmpfile()",
    ["a coroutine"] = "coroutine.create(print)",
    ["a userdata"] = [[require("socket").tcp()]],
    ["a C function"] = [[("a"):gmatch "."]],
    ["a weak table"] = [[setmetatable({}, { __mode = "k" })]],
    ["a table with a finaliser"] = "setmetatable({}, { __gc = function() end })",
  } do
    it("keeps a job that uses " .. name .. " at home", holds(([[
      local pool = { db = %s }
      local function save() return tostring(pool.db), pcall(next, pool.db), pcall(pool.db) end
      local function job() return save() end
      local task = sched.submit(job)
      assert(sched.run() and task:get() == tostring(pool.db) and placed(task) == "home")
      raises("'pool.db' %%(through 'save'%%), which is %s.*\n.*per_worker",
        sched.submit, job, { on = "worker" })
    ]]):format(value, name)))

    it("moves a job that only passes on " .. name .. ", or reads the field beside it", holds(([[
      local pool = { db = %s, size = 3 }
      local passes = sched.submit(function() return pool.db end)
      local reads = sched.submit(function() return pool.size end)
      assert(sched.run() and passes:get() == pool.db and reads:get() == 3)
      assert(placed(passes) == "any" and placed(reads) == "any")
    ]]):format(value)))
  end
end)
