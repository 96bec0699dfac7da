local hosts = require "spec.status.host"

local function names(tasks)
  local list = {}
  for i, task in ipairs(tasks) do list[i] = task.name end
  return list
end

local function outcomes(task)
  local marks = {}
  for i, run in ipairs(task.recent) do marks[i] = run.ok and "." or "x" end
  return table.concat(marks)
end

describe("the status", function()
  it("answers while the script and every worker are blocked, and says by what", function()
    local host <close> = hosts.start([[
      for i = 1, 2 do sched.submit(function() block() end, { name = "stuck " .. i, on = "worker" }) end
      repeat until sched.stats().active == 2
      sched.submit(function() say "ran" end, { name = "starved", on = "worker" })
      say "ready"
      block()
      sched.run()
    ]], { words = "--workers 2" })
    local status = host:await(function(status) return status.counts.running == 2 end)
    assert.same({ 2, 2, 2 }, { status.workers.busy, status.workers.limit, #status.workers.runs })
    assert.equal(3, status.workers.runs[1].worker + status.workers.runs[2].worker)
    assert.same({ "running", "starved" }, { status.tasks[1].state, status.tasks[3].name })
    assert.is_true(status.tasks[1].running_for >= status.tasks[2].running_for - 1)
    assert.is_true(host:status().tasks[1].running_for > status.tasks[1].running_for)
    assert.is_true(status.tasks[3].next_in < 0)

    assert.equal("ok\n", host:get "/healthz")
    assert.same({ 2, 1 }, { host:metrics().sched_workers_busy, host:metrics().sched_tasks_pending })
    assert.matches("\nstuck 1 +running %d", host:sched "status".stdout)
    assert.equal(0, host:sched("pause", "starved").status)
    assert.equal("paused", host:task "starved".state)
    assert.equal(0, host:sched("resume", "starved").status)
    host:unblock()
    host:hear "ran"
  end)

  it("lists what runs, fails, is paused and is next, in that order, over every scheduler", function()
    local host <close> = hosts.start [[
      local function nothing() end
      sched.after(math.huge, nothing, { name = "never" })
      sched.every_delay("2h", nothing, { name = "later", on = "home" })
      sched.new().cron("0 * * * *", nothing, { name = "sooner", tz = "Asia/Tokyo" })
      sched.after("1h", nothing, { name = "paused" }):pause()
      sched.every_rate(0, "9h", function() error "x" end, { name = "failing" })
      sched.submit(function() sched.sleep "9h" end, { name = "waiting" })
    ]]
    local status = host:await(function(status) return status.counts.running == 1 and status.counts.failing == 1
      and status.tasks[1].state == "waiting" end)
    assert.same({ "waiting", "failing", "paused", "sooner", "later", "never" }, names(status.tasks))
    assert.same({ kind = "cron", expression = "0 * * * *", tz = "Asia/Tokyo" }, status.tasks[4].schedule)
    local later = status.tasks[5]
    assert.same({ { kind = "every_delay", period = 7200 }, "home" }, { later.schedule, later.placement })
    assert.equal('on = "home"', later.reason)
    assert.near(status.time + later.next_in, later.next, 60)
    assert.is_nil(status.tasks[6].next)
    host:sched("cancel", "--interrupt", "waiting")
  end)

  it("gives each page of a long list exactly, whatever order the tasks were made in", function()
    local host <close> = hosts.start [[
      for i = 1, 3000 do
        local place = i * 1237 % 3000
        sched.after(3600 * (place + 1), function() end, { name = tostring(place) })
      end
    ]]
    for _, offset in ipairs { 0, 1, 63, 700, 1499, 2990, 3000, 2000000000 } do
      local status, expected = host:status("limit=20&offset=" .. offset), {}
      for place = offset, math.min(offset + 19, 2999) do expected[#expected + 1] = tostring(place) end
      assert.same({ 3000, expected }, { status.total, names(status.tasks) })
    end
    assert.same({ "299", "1299", "2299", "2990" }, names(host:status "search=299&limit=4".tasks))
    assert.same({}, host:status "limit=0".tasks)
  end)

  it("keeps the last 24 runs and the last error of a task", function()
    local host <close> = hosts.start [[
      local runs = 0
      sched.every_delay(0, "1us", function(task)
        runs = runs + 1
        if runs == 60 then task:pause() sched.sleep "30ms" end
        if runs % 7 == 0 then error { code = runs } end
      end, { name = "flaky" })
    ]]
    local task = host:await(function(status) return status.counts.runs == 60 and status.tasks[1].state == "paused"
      and status.tasks[1].recent[24].seconds > 0.015 end).tasks[1]
    assert.equal(".....x......x......x....", outcomes(task))
    assert.same({ 60, 8, false, "{ code=56 }" }, { task.runs, task.failures, task.failing, task.last_error.message })
    assert.near(os.time(), task.recent[24].time, 100)
  end)

  it("does not give a new task the past of an ended one", function()
    local host <close> = hosts.start [[
      for _ = 1, 200 do sched.every_delay(0, "1us", function() error "old" end, { times = 2, on = "home" }):wait() end
      sched.every_rate(0, "1h", function() end, { name = "new", on = "home" })
    ]]
    host:await(function(status) return status.counts.runs == 401 and #status.tasks[1].recent > 0 end)
    local task = host:task "new"
    assert.same({ ".", false }, { outcomes(task), task.failing, task.last_error })
  end)

  it("remembers failures of ended tasks, one entry for a name, and shows a retry", function()
    local host <close> = hosts.start [[
      for i = 1, 60 do sched.submit(function() error("bad " .. i, 0) end, { name = "once " .. i }):wait() end
      for _ = 1, 99 do sched.submit(function() error("again", 0) end, { name = "noisy" }):wait() end
      sched.submit(function() error(("é"):rep(5000), 0) end,
        { name = "retried", retry = { attempts = 2, delay = "1h" } })
    ]]
    local status = host:await(function(status) return status.counts.failing == 1 and status.counts.running == 0 end)
    assert.same({ 50, "once 13" }, { #status.failures, status.failures[50].name })
    local retried, noisy = table.unpack(status.failures)
    assert.same({ "noisy", "again", 99, true }, { noisy.name, noisy.message, noisy.count, noisy.ended })
    assert.same({ ("é"):rep(500) .. "…" .. ("é"):rep(500), false }, { retried.message, retried.ended })
    assert.same({ 2, retried.message }, { status.tasks[1].attempt, status.tasks[1].last_error.message })
  end)

  it("stays sound while tasks and schedulers come and go", function()
    local host <close> = hosts.start [[
      sched.every_delay(0, "1ms", function()
        local pool = sched.new { workers = 1 }
        pool.every_rate(0, "100us", function() error "x" end, { times = 3 })
        for _ = 1, 50 do sched.after(math.random() / 500, function() end, { name = "brief" }) end
        pool.after("1h", function() end):cancel()
        collectgarbage()
      end, { on = "home" })
    ]]
    local before, looks = 0, 0
    hosts.eventually(function()
      local runs = host:metrics().sched_runs_total
      assert.is_true(runs >= before)
      before, looks = runs, looks + 1
      assert.is_true(host:status "search=I".counts.tasks >= 1)
      return looks >= 20 and runs > 2000
    end)
  end)
end)

describe("the metrics", function()
  it("count runs, failures and their times, also of a scheduler that is gone", function()
    local host <close> = hosts.start [[
      local pool = sched.new { clock = "virtual" }
      pool.every_rate(0, 100, function() pool.sleep(2) end, { name = "slow", times = 3 })
      pool.every_rate(0, 100, function() error "x" end, { name = 'a "b"\\\n\255', times = 2 })
      pool.after(1, function() end):cancel()
      pool.advance(1000)
      pool = nil
      collectgarbage()
      sched.new()
      sched.every_rate(0, "1h", function() end, { name = "real" })
    ]]
    host:await(function(status) return status.counts.runs == 6 and status.counts.running == 0
      and #status.tasks[1].recent == 1 end)
    local metrics = host:metrics()
    for name, value in pairs {
      sched_runs_total = 6, sched_failures_total = 2, sched_cancelled_total = 1, sched_rejected_total = 0,
      sched_run_lateness_seconds_count = 6, ['sched_run_duration_seconds_bucket{le="+Inf"}'] = 6,
      ['sched_task_runs_total{task="slow"}'] = 3, ['sched_task_failures_total{task="slow"}'] = 0,
      ['sched_task_failures_total{task="a \\"b\\"\\\\\\n\u{fffd}"}'] = 2,
      ['sched_task_last_success_timestamp_seconds{task="a \\"b\\"\\\\\\n\u{fffd}"}'] = 0,
    } do
      assert.equal(value, metrics[name], name)
    end
    assert.is_true(metrics['sched_run_duration_seconds_bucket{le="1"}'] <= 3)
    assert.is_true(metrics['sched_run_duration_seconds_bucket{le="2.5"}'] >= 5)
    assert.is_true(metrics.sched_run_duration_seconds_sum >= 6)
    assert.near(os.time(), metrics['sched_task_last_success_timestamp_seconds{task="real"}'], 100)
  end)

  it("have a named task from its declaration, and its staleness counts from then", function()
    local host <close> = hosts.start [[sched.cron("0 0 1 1 *", print, { name = "backup" })]]
    local metrics = host:metrics()
    assert.same({ 0, 0 },
      { metrics['sched_task_runs_total{task="backup"}'], metrics['sched_task_failures_total{task="backup"}'] })
    local since = metrics['sched_task_last_success_timestamp_seconds{task="backup"}']
    assert.is_true(metrics.sched_start_time_seconds <= since and since <= os.time() + 1)
  end)

  it("label at most 200 names, and none of a one-shot", function()
    local host <close> = hosts.start [[
      for i = 1, 300 do
        sched.submit(function() end, { name = "once " .. i })
        sched.every_rate(0, "1h", function() end, { name = "often " .. i })
      end
    ]]
    host:await(function(status) return status.counts.runs == 600 end)
    local text = host:get "/metrics"
    assert.equal(200, select(2, text:gsub('\nsched_task_runs_total{task="often', "")))
    assert.not_matches("once", text)
  end)
end)

describe("a search", function()
  it("finds tasks and failures in either case, in any alphabet", function()
    local host <close> = hosts.start [[
      for _, name in ipairs { "Écho", "echo", "ОТЧЁТ" } do sched.every_rate(0, "1h", error, { name = name }) end
    ]]
    host:await(function(status) return status.counts.failures == 3 end)
    for search, name in pairs { ["%C3%A9CH"] = "Écho", ["ECH"] = "echo", ["%D1%87%D1%91"] = "ОТЧЁТ" } do
      local status = host:status("search=" .. search)
      assert.same({ { name }, { name } }, { names(status.tasks), names(status.failures) })
    end
    assert.equal(0, host:status "search=%FF".total)
  end)
end)

describe("a reload", function()
  it("that fails shows until one succeeds", function()
    local source = 'sched.every_rate("1h", print, { name = "backup" })'
    local host <close> = hosts.start(source)
    assert.equal(1, host:metrics().sched_last_reload_successful)
    host:write(source .. ' sched.every_rate(1, print, { name = "never" }) error("<b>broken\\27", 0)')
    host:signal "HUP"
    local status = host:await(function(status) return status.reload_error end)
    assert.matches("^<b>broken\27", status.reload_error.message)
    assert.is_true(status.started <= status.reload_error.time and status.reload_error.time <= status.time)
    assert.equal(0, host:metrics().sched_last_reload_successful)
    assert.not_matches("never", host:get "/metrics")
    assert.matches("\nThe last reload failed [^\n]* ago, [^\n]*: <b>broken[^\27]*$", host:sched("status").stdout)

    host:write(source .. ' sched.every_rate("1h", print, { name = "added" })')
    host:signal "HUP"
    host:await(function(now) return not now.reload_error end)
    assert.equal(0, host:metrics()['sched_task_runs_total{task="added"}'])
    assert.equal(1, host:metrics().sched_last_reload_successful)
    assert.not_matches("reload", host:sched("status").stdout)
  end)

  it("leaves a failing task failing, with its error and its recent runs", function()
    local source = 'sched.every_rate(0, "1h", function() error("%s", 0) end, { name = "backup" })'
    local host <close> = hosts.start(source:format "disk full")
    local before = host:await(function(status) return status.counts.failing == 1 and status.tasks[1].recent[1] end)
    host:write(source:format "still full")
    host:signal "HUP"
    local task = host:await(function(status)
      local only = #status.tasks == 1 and status.tasks[1]
      return only and only.id ~= before.tasks[1].id and only.next
    end).tasks[1]
    assert.same({ true, 1, before.tasks[1].last_error }, { task.failing, #task.recent, task.last_error })

    host:sched("trigger", "backup")
    task = host:await(function(status) return #status.tasks[1].recent == 2 end).tasks[1]
    assert.equal("still full", task.last_error.message)
    assert.equal(2, host:metrics()['sched_task_failures_total{task="backup"}'])
  end)

  it("keeps the counts and failures, and a name means the new task while the old one finishes", function()
    local host <close> = hosts.start [[
      sched.every_rate(0, "1h", function() error("old", 0) end, { name = "failing" })
      sched.every_rate(0, "1h", function() block() end, { name = "slow" })
    ]]
    host:await(function(status) return status.counts.runs == 1 and status.counts.running == 1 end)
    host:write 'sched.every_rate("2h", function() end, { name = "slow" })'
    host:signal "HUP"
    local status = host:await(function(status)
      local last = status.tasks[2]
      return status.counts.tasks == 2 and last and last.schedule.period == 7200
    end)
    assert.same({ "running", "running", "old" }, { status.state, status.tasks[1].state, status.failures[1].message })
    assert.equal('paused task "slow"\n', host:sched("pause", "slow").stdout)

    host:unblock()
    status = host:await(function(now) return now.counts.tasks == 1 and now.counts.runs == 2 end)
    assert.same({ "paused", 7200 }, { status.tasks[1].state, status.tasks[1].schedule.period })
    local metrics = host:metrics()
    assert.same({ 2, 1, 1 },
      { metrics.sched_runs_total, metrics.sched_failures_total, metrics['sched_task_runs_total{task="slow"}'] })
  end)
end)

describe("a durable queue", function()
  it("is reported with its depth, once however often it is opened", function()
    local host <close> = hosts.start [[
      local queue = sched.queue "jobs.db"
      sched.queue "jobs.db"
      queue:handle("remind", function() error("no address", 0) end, { retry = 1, concurrency = 1 })
      for _ = 1, 3 do queue:after("1h", "remind", {}) end
      queue:at(sched.time() - 500, 'stray "one"')
      queue:submit("remind", {})
    ]]
    local status = host:await(function(status) return status.queues[1] and status.queues[1].dead == 1 end)
    local stray = table.remove(status.queues[1].handlers)
    assert.same({ { name = "jobs.db", pending = 4, running = 0, dead = 1, recurring = {},
      handlers = { { name = "remind", due = 0, future = 3, oldest_due_for = 0 } } } }, status.queues)
    assert.same({ 'stray "one"', 1, 0 }, { stray.name, stray.due, stray.future })
    assert.same({ "remind", "handler" }, { status.tasks[1].name, status.tasks[1].schedule.kind })
    assert.equal("no address", status.failures[1].message)
    local metrics = host:metrics()
    assert.equal(4, metrics['sched_queue_jobs{queue="jobs.db",state="pending"}'])
    assert.equal(3, metrics['sched_queue_future_jobs{queue="jobs.db",handler="remind"}'])
    assert.equal(0, metrics['sched_queue_due_jobs{queue="jobs.db",handler="remind"}'])
    assert.is_true(metrics['sched_queue_oldest_due_seconds{queue="jobs.db",handler="stray \\"one\\""}'] >= 500)
    assert.equal(1, metrics['sched_queue_up{queue="jobs.db"}'])
    assert.matches("\njobs.db +4 +0 +1\n", host:sched "status".stdout)
  end)
end)
