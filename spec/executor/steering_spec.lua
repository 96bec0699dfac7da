local support = require "spec.executor.support"

local GUARD = support.GUARD

describe("steering a task", function()
  local pool, starts, job
  local function lasting(...) starts, job = support.recorder(pool, ...) end
  before_each(function()
    pool = support.virtual()
    lasting(0)
  end)
  after_each(support.clean_up)

  describe("pause and resume", function()
    it("say whether they changed anything", function()
      local task = pool.every_rate(10, job)
      assert.same({ false, "pending" }, { task:resume(), task:state() })
      assert.same({ true, false, "paused" }, { task:pause(), task:pause(), task:state() })
      assert.same({ true, false, "pending" }, { task:resume(), task:resume(), task:state() })
    end)

    it("hold a periodic task, which comes back on its grid and makes nothing up", function()
      local task = pool.every_rate(10, job)
      pool.advance(15)
      task:pause()
      pool.advance(30)
      task:resume()
      pool.advance(15)
      assert.same({ 10, 50, 60 }, starts)
    end)

    it("run an overdue one-shot at once, and another on time", function()
      local tasks = { pool.after(5, job), pool.after(50, job) }
      for _, task in ipairs(tasks) do task:pause() end
      pool.advance(20)
      for _, task in ipairs(tasks) do task:resume() end
      pool.run()
      assert.same({ 20, 50 }, starts)
    end)

    it("let a run in progress finish", function()
      lasting(5)
      local task = pool.every_delay(0, 1, job)
      pool.advance(1)
      assert.is_true(task:pause())
      assert.equal("running", task:state())
      pool.advance(100)
      assert.same({ "paused", 1 }, { task:state(), task:info().runs })
    end)

    it("leave a paused task open to cancel", function()
      local task = pool.after(1, job)
      task:pause()
      assert.same({ true, false, "cancelled" }, { task:cancel(), task:resume(), task:state() })
    end)
  end)

  describe("trigger", function()
    it("runs a one-shot now and not later", function()
      assert.is_true(pool.after(10, job):trigger())
      pool.advance(20)
      assert.same({ 0 }, starts)
    end)

    it("adds one run to a fixed rate, and keeps the grid", function()
      local task = pool.every_rate(10, job)
      pool.advance(13)
      task:trigger()
      task:trigger()
      pool.advance(17)
      assert.same({ 10, 13, 20, 30 }, starts)
    end)

    it("starts a fixed delay afresh", function()
      local task = pool.every_delay(10, job)
      pool.advance(3)
      task:trigger()
      pool.advance(20)
      assert.same({ 3, 13, 23 }, starts)
    end)

    it("waits for the run in progress", function()
      lasting(4)
      local task = pool.every_rate(10, job)
      pool.advance(11)
      task:trigger()
      pool.advance(10)
      assert.same({ 10, 14, 20 }, starts)
    end)

    it("runs a paused task, which stays paused", function()
      local task = pool.every_rate(10, job)
      task:pause()
      task:trigger()
      pool.advance(50)
      assert.same({ 0 }, starts)
      assert.equal("paused", task:state())
    end)
  end)

  describe("reschedule", function()
    it("moves a one-shot either way, counting from the call", function()
      local later, sooner = pool.after(5, job), pool.after(math.huge, job)
      pool.advance(4)
      assert.is_true(later:reschedule "10s" and sooner:reschedule(-1))
      assert.equal(14, later:info().due)
      pool.run()
      assert.same({ 4, 14 }, starts)
    end)

    it("moves a fixed rate's grid", function()
      pool.every_rate(10, job):reschedule(3)
      pool.advance(25)
      assert.same({ 3, 13, 23 }, starts)
    end)

    it("lets a periodic job choose its own next run", function()
      pool.every_delay(0, 100, function(task)
        job()
        task:reschedule(#starts)
      end)
      pool.advance(10)
      assert.same({ 0, 1, 3, 6, 10 }, starts)
    end)

    it("does not release a paused task", function()
      local task = pool.after(10, job)
      task:pause()
      task:reschedule(1)
      pool.advance(20)
      assert.same({}, starts)
    end)
  end)

  it("fails on a one-shot that has started", function()
    lasting(5)
    local task = pool.submit(job)
    pool.advance(1)
    assert.same({ false, false, false }, { task:pause(), task:trigger(), task:reschedule(1) })
    pool.run()
    assert.same({ 0 }, starts)
  end)

  for _, on in ipairs { "worker", "auto", "home" } do
    it(("wakes a real scheduler for a task with on = %q, from any state"):format(on), function()
      local real, answer = support.real(), { 42 }
      local tasks = {}
      for i = 1, 3 do tasks[i] = real.after("1h", function() return answer[1] end, { on = on }) end
      support.linger()
      real.submit(function()
        tasks[1]:trigger()
        tasks[2]:reschedule "1ms"
        tasks[3]:pause()
        tasks[3]:reschedule(0)
        tasks[3]:resume()
      end)
      for _, task in ipairs(tasks) do assert.equal(42, task:get(GUARD)) end
    end)
  end
end)
