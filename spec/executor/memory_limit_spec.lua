local script = require "spec.support.script"
local support = require "spec.executor.support".set_up(_ENV)

describe("memory_limit", function()
  it("fails each run that passes it, and the worker lives", apart(function()
    local store = support.store()
    local pool = support.real {
      workers = 1, memory_limit = 2 << 20, on_worker_start = function() store:incr "starts" end,
    }
    local function at_once() return #("x"):rep(8 << 20) end
    local function bit_by_bit()
      local hoard = {}
      for i = 1, 1e6 do hoard[i] = { i } end
      return #hoard
    end
    for _, job in ipairs { at_once, bit_by_bit, bit_by_bit } do
      local task = pool.submit(job, { name = "greedy" })
      assert.matches("memory", error_of(task.get, task, GUARD))
      assert.equal(1 << 19, pool.submit(function() return #("x"):rep(1 << 19) end):get(GUARD))
    end
    assert.equal(1, store:get "starts")
  end, function(log) assert.equal(3, support.count(log, 'task "greedy" failed')) end))

  it("does not count garbage", function()
    support.real { memory_limit = 2 << 20 }.submit(function()
      for i = 1, 200 do local _ = ("x"):rep(100000 + i) end
    end):get(GUARD)
  end)

  it("can be set and lifted while the workers run", function()
    local pool = support.real { workers = 1 }
    local function fits() return (pcall(string.rep, "x", 8 << 20)) end
    assert.is_true(pool.submit(fits):get(GUARD))
    pool.configure { memory_limit = 2 << 20 }
    assert.is_false(pool.submit(fits):get(GUARD))
    pool.configure { memory_limit = math.huge }
    assert.is_true(pool.submit(fits):get(GUARD))
  end)

  it("fails runs, and does not hang, when it is below what a state needs", apart(function()
    local task = support.real { memory_limit = 1 }.submit(function() return { ("x"):rep(100) } end)
    assert.matches("memory", error_of(task.get, task, GUARD))
  end))

  it("holds for a job at home, and not for the script", script.holds_in_both [[
    local function fits() return (pcall(string.rep, "x", 4 << 20)) end
    sched.configure { memory_limit = 1 << 20, on = "home" }
    assert(not sched.submit(fits):get() and fits())
  ]])
end)
