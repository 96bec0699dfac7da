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

  it("counts the runs that it drops or folds", function()
    for missed, count in pairs { all = 0, once = 2, skip = 3 } do
      local pool = support.virtual()
      local starts, job = support.recorder(pool, 35, 0)
      local task = pool.every_rate(0, 10, job, { missed = missed })
      pool.advance(50)
      assert.same({ count, count, 6 }, { task:info().missed, pool.stats().missed, #starts + count }, missed)
    end
  end)

  it("does not count the runs that it was paused for", function()
    local pool = support.virtual()
    local task = pool.every_rate(10, nothing, { missed = "skip" })
    task:pause()
    pool.advance(95)
    task:resume()
    pool.advance(5)
    assert.same({ 1, 0 }, { task:info().runs, task:info().missed })
  end)
end)

describe("wide jitter", function()
  local MINUTES <const> = 300

  for _, missed in ipairs { "all", "once", "skip" } do
    it(("loses no run with missed = %q"):format(missed), function()
      for _, periods in ipairs { 1, 3 } do
        local pool, options = support.virtual(), { missed = missed, jitter = periods * 60 }
        local tasks = { pool.every_rate(60, nothing, options), pool.cron("* * * * *", nothing, options) }
        pool.advance(MINUTES * 60)
        for _, task in ipairs(tasks) do
          local info = task:info()
          assert.equal(0, info.missed, info.kind)
          assert.is_true(MINUTES - periods <= info.runs and info.runs <= MINUTES, info.kind .. " " .. info.runs)
        end
      end
    end)
  end
end)
