local script = require "spec.support.script"

local COUNTER <const> = [[
  local counter = { n = 0, step = 1 }
  function counter.add() counter.n = counter.n + counter.step; return counter.n end
  function counter.mark(t) t.n = t.n + 1 end
  function counter.fetch(n) require("sched").sleep(0); return n end
  return counter
]]

local function holds(source)
  return script.holds_in_both(source,
    { files = { ["counter.lua"] = COUNTER, ["counter/part.lua"] = COUNTER, ["counters.lua"] = COUNTER } })
end

describe("worker_modules", function()
  for _, name in ipairs { "counter", "counter.part" } do
    it("gives each worker its own " .. name .. ", without the script's changes", holds(([[
      sched.configure { worker_modules = { "counter" } }
      local counter = require %q
      counter.step = 10
      local function job() meet(2); return counter.add() end
      local a, b = sched.submit(job), sched.submit(job)
      assert(sched.run() and a:get() == 1 and b:get() == 1 and counter.n == 0)
    ]]):format(name)))
  end

  it("does not cover a name that only begins the same", holds [[
    sched.configure { worker_modules = { "counter" } }
    local counter = require "counters"
    for _ = 1, 2 do sched.submit(function() counter.add() end) end
    assert(sched.run() and counter.n == 2)
  ]])

  it("lets an unlisted C module run on workers", holds [[
    sched.configure { worker_modules = { "term" } }
    local core = require "term.core"
    for _ = 1, 2 do sched.submit(function() meet(2); assert(not core.isatty(io.stdin)) end) end
    assert(sched.run())
  ]])

  it("counts a table that is passed to the module as changed", holds [[
    sched.configure { worker_modules = { "counter" } }
    local counter, stats, task = require "counter", { n = 0 }
    for _ = 1, 3 do task = sched.submit(function() counter.mark(stats) end) end
    assert(sched.run() and stats.n == 3 and placed(task) == "pinned")
  ]])

  for how, setup in pairs {
    ["is captured"] = "local counter = require 'counter'; local function get() return counter end",
    ["the job loads"] = "local function get() return require 'counter' end",
    ["per_worker loads"] = "local get = sched.per_worker(function() return require 'counters' end)",
  } do
    it("loses no store around a wait in a module that " .. how, holds(([[
      sched.configure { worker_modules = { "counter" } }
      %s
      local list, rows = { "first" }, {}
      for i = 1, 2 do
        sched.submit(function() sched.worker(); list[#list + 1] = get().fetch(i) end)
        sched.submit(function() local row = {}; rows[i] = row; row.n = get().fetch(i) end)
      end
      assert(sched.run() and list[1] == "first" and list[2] and rows[1].n == 1 and rows[2].n == 2)
    ]]):format(setup)))
  end

  it("holds for every scheduler, and cannot be taken back", holds [[
    sched.new { worker_modules = { "counter" } }.shutdown()
    assert(table.concat(sched.configure { worker_modules = {} }.worker_modules) == "counter")
    local counter = require "counter"
    assert(sched.submit(function() return counter.add() end):get() == 1 and counter.n == 0)
  ]])

  for _, bad in ipairs { "'counter'", "true", "{ 1 }", "{ counter = true }", "{ 'counter', {} }",
    "{ [2] = 'counter' }" } do
    it("refuses " .. bad .. ", and changes nothing", holds(([[
      raises("worker_modules must be a list of module names", sched.configure,
        { workers = 77, worker_modules = %s })
      assert(#sched.configure().worker_modules == 0 and sched.configure().workers ~= 77)
    ]]):format(bad)))
  end

  it("is not set by a call that is refused for another setting", holds [[
    local n = 0
    raises("'n'", sched.configure, { worker_modules = { "counter" }, on_worker_start = function() n = n + 1 end })
    assert(#sched.configure().worker_modules == 0)
  ]])

  it("cannot be set on a worker", holds [[
    local function job() sched.configure { worker_modules = { "counter" } } end
    raises("worker", function() sched.submit(job, { on = "worker" }):get() end)
    assert(#sched.configure().worker_modules == 0)
  ]])
end)

describe("on_worker_start", function()
  it("may change the worker's own standard and C libraries", holds [[
    local cjson = require "cjson"
    sched.configure { on_worker_start = function() math.randomseed(1); cjson.encode_number_precision(2) end }
    assert(sched.submit(function() return cjson.encode(1.234) end):get() == "1.2")
    assert(cjson.encode(1.234) == "1.234")
  ]])

  it("may call an unlisted C function", holds [[
    local core, store = require "term.core", sched.shared "seen"
    sched.configure { on_worker_start = function() store:set("tty", core.isatty(io.stdin)) end }
    assert(sched.submit(function() return store:get "tty" end):get() == false)
  ]])

  it("may change a Lua module only if it is one of the worker_modules", holds [[
    local counter = require "counter"
    local function set_up() counter.step = 5 end
    raises("on_worker_start.*'counter'", sched.configure, { on_worker_start = set_up })
    sched.configure { worker_modules = { "counter" }, on_worker_start = set_up }
    assert(sched.submit(function() return counter.add() end):get() == 5 and counter.step == 1)
  ]])
end)
