local support = require "spec.executor.support".set_up(_ENV)

describe("a fixed rate that has fallen behind", function()
  local function starts_with(missed, first_run)
    local pool = support.virtual()
    local starts, job = support.recorder(pool, first_run, 0)
    pool.every_rate(0, 10, job, { missed = missed })
    pool.advance(50)
    return starts
  end

  it("makes up every run, back to back, by default", function()
    assert.same({ 0, 35, 35, 35, 40, 50 }, starts_with(nil, 35))
    assert.same({ 0, 35, 35, 35, 40, 50 }, starts_with("all", 35))
  end)

  it('makes up one run with missed = "once"', function()
    assert.same({ 0, 35, 40, 50 }, starts_with("once", 35))
  end)

  it('waits for its next slot with missed = "skip"', function()
    assert.same({ 0, 40, 50 }, starts_with("skip", 35))
  end)

  it("has missed no slot if a run ends just as the next is due", function()
    for _, missed in ipairs { "all", "once", "skip" } do
      assert.same({ 0, 10, 20, 30, 40, 50 }, starts_with(missed, 10))
    end
  end)

  it("does not count skipped runs towards times", function()
    local pool = support.virtual()
    local starts, job = support.recorder(pool, 25)
    pool.every_rate(0, 10, job, { missed = "skip", times = 3 }):wait()
    assert.same({ 0, 30, 60 }, starts)
  end)
end)
