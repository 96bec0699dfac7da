-- busted gives each file and each block an environment of its own, and its `assert` is a table.
local sched = require "sched"

describe("closures written inside busted", function()
  local pool
  before_each(function() pool = sched.new { workers = 2 } end)
  after_each(function() pool.shutdown_now() end)

  it("reach a worker and write back", function()
    local n = 0
    local task = pool.submit(function() n = n + #tostring(100); return sched.worker() end)
    assert.is_true(pool.run())
    assert.equal(3, n)
    assert.is_number(task:get())
  end)

  it("reach a worker while the spec is live", function()
    local list = { 1, 2 }
    local text, worker = pool.submit(function() return table.concat(list), sched.worker() end):get()
    assert.equal("12", text)
    assert.is_number(worker)
  end)

  it("share the spec's globals", function()
    -- luacheck: globals COUNT
    COUNT = 0
    for _ = 1, 4 do pool.submit(function() COUNT = COUNT + 1 end) end
    assert.is_true(pool.run())
    assert.equal(4, COUNT)
  end)

  it("can use luassert", function()
    local passes = pool.submit(function() assert.same({ 1 }, { 1 }) end)
    local fails = pool.submit(function() return pcall(function() assert.equal(1, 2) end) end)
    passes:get()
    assert.matches("Expected objects to be equal", tostring(select(2, fails:get())))
  end)

  it("can call spies and stubs", function()
    local called = spy.new(function() end)
    local getenv = stub(os, "getenv", "stubbed")
    finally(function() getenv:revert() end)
    local task = pool.submit(function() called(1); return os.getenv "HOME" end)
    pool.submit(function() called(2) end)
    assert.is_true(pool.run())
    assert.equal("stubbed", task:get())
    assert.spy(called).was.called(2)
    assert.stub(getenv).was.called_with "HOME"
  end)
end)
