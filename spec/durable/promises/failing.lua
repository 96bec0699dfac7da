local scripts, kind = ...
local holds = scripts.holds

it("gives up on a job that keeps killing its host, and on none that were claimed with it", holds [==[
  local queue = sched.queue(WHERE)
  queue:batch(function() for n = 1, 120 do queue:submit("step", n) end end)
  local kills, ran = 0, {}
  repeat
    local result = host [[
      local queue = sched.queue(WHERE, { lease = "100ms" })
      io.stdout:setvbuf "no"
      queue:handle("step", function(n, job)
        if n == 80 then os.execute "kill -KILL $PPID" end
        print(n)
      end, { retry = 3, on = "home" })
      sched.every_delay("10ms", function()
        local stats = queue:stats()
        if stats.pending + stats.running == 0 then sched.shutdown() end
      end)]]
    for n in result.stdout:gmatch "%d+" do ran[tonumber(n)] = true end
    kills = kills + (result.signal == 9 and 1 or 0)
  until result.signal ~= 9
  for n = 1, 120 do same(ran[n], n ~= 80 or nil) end
  local dead = queue:list "dead"
  same({ kills, #dead, dead[1].json, dead[1].attempts }, { 3, 1, "80", 3 })
  assert(dead[1].error:find "host kept dying")
]==])

it("does not count a lost host against a job's retries", holds [[
  local queue, attempts = sched.queue(WHERE), {}
  queue:submit "step"
  sql "UPDATE sched_jobs SET state = 1, attempts = 1, fence = 1, lease = 0"
  queue:handle("step", function(_, job)
    attempts[#attempts + 1] = job.attempt
    error "of its own"
  end, { retry = { attempts = 2, delay = 0 } })
  finish(queue, "0 0 1")
  same(attempts, { 2, 3 })
]])

it("renews a lease for as long as the run lasts, shutdown included", holds [[
  local queue = sched.queue(WHERE, { lease = "100ms" })
  queue:submit "long"
  queue:handle("long", function()
    sched.shutdown()
    local first = tonumber(sql "SELECT lease FROM sched_jobs")
    eventually(function() return tonumber(sql "SELECT lease FROM sched_jobs") > first + 150000 end)
  end, { retry = false })
  sched.run()
  same(counts(queue), "0 0 0")
]])

it("does not let a host that has lost its lease complete the job", holds [==[
  local queue, released = sched.queue(WHERE), false
  queue:submit "contested"
  local frozen = sched.submit(function() return host [[
    sched.queue(WHERE, { lease = "100ms" }):handle("contested", function()
      sched.shutdown()
      os.execute "echo $PPID >pid; until [ -e go ]; do sleep 0.01; done"
    end)]] end)
  local pid = pid_in "pid"
  -- Not while it has the database locked; and its threads stop some time after the signal is sent.
  locked(function()
    sh("kill -STOP " .. pid)
    eventually(function() return not sh(("grep -qv ') T ' /proc/%s/task/*/stat"):format(pid)).ok end)
  end)
  local ours = sched.queue(WHERE, { lease = "100ms" })
  ours:handle("contested", function(_, job)
    touch "go"
    sh("kill -CONT " .. pid)
    local stderr = frozen:get().stderr
    released = { job.attempt, counts(queue), stderr:find "lost its lease" ~= nil }
  end)
  eventually(function() return released end)
  finish(queue, "0 0 0")
  same(released, { 2, "0 1 0", true })
]==])

for _, on in ipairs { "home", "worker" } do
  it("interrupts a run whose job another host has taken, and no later run, on " .. on, holds(([[
    local queue, tally = sched.queue(WHERE, { lease = "300ms" }), sched.shared "tally"
    queue:batch(function() for _, how in ipairs { "waits", "spins", "ends" } do queue:submit("step", how) end end)
    queue:handle("step", function(how, job)
      local _ <close> = setmetatable({}, { __close = function() tally:incr "closed" end })
      local take = "UPDATE sched_jobs SET fence = fence + 2, lease = lease + 3600000000 WHERE id = " .. job.id
      if how ~= "ends" then sql(take) end
      sched.sleep(how == "waits" and "1h" or "1ms")
      while how == "spins" and sched.now() do end
      tally:incr "finished"
    end, { on = %q, timeout = "2h", retry = false })
    finish(queue, "0 2 0")
    same({ tally:get "closed", tally:get "finished" }, { 3, 1 })
  ]]):format(on)))
end

it("runs jobs whatever their counters hold", holds(([==[
  local queue, ran = sched.queue(WHERE), {}
  local values = { attempts = { 2147483647, -2147483648 }, lapses = { 2147483647, -2147483648 },
    fence = { math.maxinteger, math.mininteger }, first_due = { math.maxinteger, math.mininteger }, lease = { 0 } }
  local rows = {}
  for column, list in pairs(values) do
    local takes_anything = %s and column ~= "lease"
    if takes_anything then table.move({ math.maxinteger, 1.5, "'many'", "x''" }, 1, 4, #list + 1, list) end
    for _, value in ipairs(list) do
      for state = 0, 2 do
        local insert = "INSERT INTO sched_jobs (handler, state, %%s) VALUES ('step', %%d, %%s);"
        rows[#rows + 1] = insert:format(column, state, value)
      end
    end
  end
  sql("BEGIN;" .. table.concat(rows) .. "COMMIT")
  queue:handle("step", function(_, job) ran[job.id] = (ran[job.id] or 0) + 1 end)
  finish(queue, "0 0 0")
  for id = 1, #rows do same(ran[id], 1) end
]==]):format(kind == "sqlite")))

it("goes on when the end of one job cannot be recorded", holds(([[
  local queue, ran = sched.queue(WHERE), 0
  queue:every_rate(0, "1h", "fails")
  queue:batch(function() for _ = 1, 20 do queue:submit "step" end end)
  sql %q
  queue:handle("fails", function() error "needs a new id for its dead copy" end, { retry = false })
  queue:handle("step", function() ran = ran + 1 end)
  finish(queue, "0 0 1")
  same({ ran, queue:list("dead")[1].id }, { 20, 1 })
]]):format(kind == "sqlite" and "UPDATE sqlite_sequence SET seq = 9223372036854775807"
  or "SELECT setval('sched_jobs_id_seq', 9223372036854775807)")))

it("retries a job whose data did not fit in memory", holds [[
  sched.configure { workers = 1, memory_limit = 2 << 20 }
  local queue, tally = sched.queue(WHERE), sched.shared "tally"
  sched.submit(function()
    local hog = {}
    pcall(function() for i = 1, 100 do hog[i] = ("x"):rep(50000 + i) end end)
    for _ = 1, 3 do hog[#hog] = nil end
    tally:set("full", true)
    while not tally:get "failed" do sched.sleep "1ms" end
    return #hog
  end, { on = "worker" })
  eventually(function() return tally:get "full" end)
  queue:handle("big", function(data) tally:set("size", #data) end,
    { on = "worker", retry = { attempts = 30, delay = "5ms" } })
  queue:submit("big", ("y"):rep(600000))
  eventually(function() return sql "SELECT error FROM sched_jobs":find "memory" end)
  tally:set("failed", true)
  finish(queue, "0 0 0")
  same(tally:get "size", 600000)
]])

it("runs other tasks on one worker while the database is locked", holds [[
  sched.configure { workers = 1 }
  local queue, ran = sched.queue(WHERE), 0
  queue:handle("step", function() ran = ran + 1 end)
  local enqueue
  locked(function()
    enqueue = sched.submit(function() return queue:submit "step" end, { on = "worker" })
    for _ = 1, 5 do sched.after("1ms", function() end, { on = "worker" }):get() end
    same(enqueue:state(), "running")
    local impatient = sched.submit(function() queue:after("1h", "step") end, { timeout = "10ms" })
    raises("time", impatient.get, impatient)
  end)
  assert(enqueue:get())
  finish(queue, "1 0 0")
  same(ran, 1)
]])

it("reports a lock that is not let go", holds [[
  local queue = sched.queue(WHERE, { timeout = "50ms" })
  locked(function()
    raises("queue:submit: cannot use .*lock", queue.submit, queue, "a")
  end)
  queue:submit "a"
  same(counts(queue), "1 0 0")
]])

it("runs the script's jobs while the script waits for a lock", holds [[
  local queue = sched.queue(WHERE, { timeout = "1m" })
  locked(function(unlock)
    sched.submit(unlock)
    queue:submit "a"
  end)
  same(counts(queue), "1 0 0")
]])
