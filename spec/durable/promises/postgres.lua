local scripts = ...
local holds = scripts.holds

it("never shows a password", holds [[
  local folder = WHERE:match "host=([^&]+)"
  for _, where in ipairs {
    "postgresql://nobody:hunter2@/postgres?host=" .. folder,
    "POSTGRES://nobody@/postgres?password=hunter2&host=" .. folder,
    "user=nobody password='hunter2 x' host=" .. folder,
    "password=a hunter2 host=" .. folder,
    "postgresql://nobody:hunter2%zz@/postgres?host=" .. folder,
    "postgresql://nobody:a@hunter2@/postgres",
    "postgresql://nobody:a/hunter2@/postgres?host=" .. folder,
    "nobody:hunter2@absent/postgres",
    "host=" .. folder .. ";user=nobody;Password=hunter2",
    "host=" .. folder .. ";uid=nobody;pwd=hunter2",
    "host=" .. folder .. " sslmode=disable,password=hunter2",
    "postgresql:///postgres&password=hunter2?host=" .. folder,
    "postgresql:/nobody:hunter2@/postgres",
  } do
    local opened, why = pcall(sched.queue, where)
    assert(not opened and not why:find "hunter2", why)
  end
  local shown = tostring(sched.queue(WHERE .. "&password=hunter2"))
  assert(shown:find "postgresql://sched@" and not shown:find "hunter2", shown)
]])

it("reports an outage to callers, and finishes a run across it exactly once", holds [[
  local queue, idle, runs, back = sched.queue(WHERE), sched.queue(WHERE), {}, false
  queue:submit("step", 1)
  queue:handle("step", function(n)
    runs[#runs + 1] = n
    eventually(function() return back end)
  end)
  eventually(function() return runs[1] end)
  assert(sh(CONTROL .. " stop -m fast").ok)
  back = true
  local enqueued, why = pcall(queue.submit, queue, "step", "refused")
  assert(sh(CONTROL .. " start").ok)
  assert(not enqueued and why:find "queue:submit: cannot use", why)
  idle:submit("step", 2)
  finish(queue, "0 0 0")
  same(runs, { 1, 2 })
]])

it("closes although its server hangs #slow", holds [==[
  local child = sched.submit(function() return host [[
    local queue = sched.queue(WHERE .. "&application_name=hung")
    os.execute "echo $PPID >pid; until [ -e go ]; do sleep 0.01; done"
    local call = sched.submit(function() queue:submit "a" end, { timeout = "10ms" })
    print(pcall(call.get, call))]] end)
  pid_in "pid"
  local backend = sql "SELECT pid FROM pg_stat_activity WHERE application_name = 'hung'"
  sh("kill -STOP " .. backend)
  touch "go"
  local result = child:get()
  sh("kill -CONT " .. backend)
  assert(result.ok and result.stdout:find "^false.*time", result.stdout .. result.stderr)
]==])

it("goes by the server's clock on a host whose own is a day ahead #linux", holds [==[
  local queue = sched.queue(WHERE)
  queue:batch(function() queue:after("1h", "step", "early"); queue:submit("step", "due") end)
  sql "INSERT INTO sched_jobs (handler, state, lease) VALUES ('step', 1, sched_now() + 3600000000)"
  local preload = "./wall_clock.so" -- LD_PRELOAD has no way to quote a space
  assert(sched.exec { "ln", "-s", (arg[-1]:gsub("sched$", "support/wall_clock.so")), preload }.ok)
  local result = sched.exec({ arg[-1], "-", WHERE, preload }, {
    env = { LD_PRELOAD = preload, ASAN_OPTIONS = (os.getenv "ASAN_OPTIONS" or "") .. ":verify_asan_link_order=0" },
    stdin = [[
      package.loadlib(arg[2], "luaopen_wall_clock")()(86400)
      local queue = sched.queue(arg[1])
      queue:after("1h", "step")
      queue:cron("* * * * *", "other")
      queue:handle("step", function(data) print(data, math.floor(sched.time())); sched.shutdown() end)]] })
  assert(tonumber(result.stdout:match "^due\t(%d+)\n$" or 0) > os.time() + 80000, result.stdout .. result.stderr)
  same({ counts(queue), sql "SELECT count(*) FROM sched_jobs WHERE due > sched_now() + 3600000000" }, { "3 1 0", "0" })
]==])

it("stores a batch that the server chose to end a deadlock", holds [[
  local queue = sched.queue(WHERE .. "%20-cdeadlock_timeout%3D20ms&application_name=victim", { timeout = 60 })
  queue:batch(function() for _, key in ipairs { "a", "b" } do queue:submit("old", nil, { key = key }) end end)
  local client = assert(io.popen(CLIENT .. " >locked", "w"))
  client:write "SET deadlock_timeout = '1h'; BEGIN; SELECT key FROM sched_jobs WHERE key = 'b' FOR UPDATE;\n":flush()
  local gate = assert(io.popen(CLIENT .. " >gate", "w"))
  gate:write "BEGIN; INSERT INTO sched_jobs (handler, key) VALUES ('old', 'gate'); SELECT 1;\n":flush()
  eventually(function() return read "locked" == "b\n" and read "gate" == "1\n" end)
  local batch = sched.submit(function()
    return #queue:batch(function()
      for _, key in ipairs { "a", "gate", "b" } do queue:submit("new", nil, { key = key }) end
    end)
  end)
  local function await_waiters(count)
    eventually(function() return sql "SELECT count(*) FROM pg_locks WHERE NOT granted" == count end)
  end
  await_waiters "1"
  client:write "SELECT key FROM sched_jobs WHERE key = 'a' FOR UPDATE; COMMIT;\n":flush()
  await_waiters "2"
  assert(gate:close() and client:close())
  same({ batch:get(), sql "SELECT count(*) FROM sched_jobs WHERE handler = 'new'" }, { 3, "3" })
]])

it("records a run again, with no outage, if the server chose that to end a deadlock", function()
  local result = scripts.passes [[
    local queue, runs = sched.queue(WHERE .. "%20-cdeadlock_timeout%3D20ms", { timeout = 60 }), 0
    local ids, id = queue:batch(function() queue:submit "step" end, { on_complete = "complete" })
    local function share_batch(name)
      local client = assert(io.popen(CLIENT .. " >" .. name, "w"))
      client:write("SET deadlock_timeout = '1h'; BEGIN; SELECT 1 FROM sched_jobs WHERE id = ", id, " FOR SHARE;\n")
      client:flush()
      eventually(function() return read(name) == "1\n" end)
      return client
    end
    local function await_waiters(count)
      eventually(function() return sql "SELECT count(*) FROM pg_locks WHERE NOT granted" == count end)
    end
    local gate, client = share_batch "gate", share_batch "locked"
    queue:handle("step", function() runs = runs + 1 end)
    await_waiters "1"
    client:write("SELECT 1 FROM sched_jobs WHERE id = ", ids[1], " FOR UPDATE; COMMIT;\n"):flush()
    await_waiters "2"
    assert(gate:close() and client:close())
    finish(queue, "1 0 0")
    same(runs, 1)
  ]]
  assert.not_matches("cannot be used", result.stderr)
end)

it("reads only the rows that it needs, though the table was analysed when it was empty #slow", holds [==[
  sched.queue(WHERE)
  sql "ALTER TABLE sched_jobs SET (autovacuum_enabled = off); VACUUM ANALYZE sched_jobs"
  local child = sched.submit(function() return host [[
    local queue = sched.queue(WHERE .. "&application_name=analysed", { lease = "100ms" })
    queue:handle("step", function(last) if last then sched.shutdown() end end)]] end)
  sql "INSERT INTO sched_jobs (handler) VALUES ('step')"
  eventually(function() return sql "SELECT count(*) FROM sched_jobs" == "0" end)
  sql "INSERT INTO sched_jobs (handler, due) SELECT 'step', 1e18 FROM generate_series(1, 20000)"
  sched.sleep(1) -- the life of a plan
  sql "INSERT INTO sched_jobs (handler, data, state, lease) VALUES ('step', 'true', 1, 0)"
  assert(child:get().ok)
  eventually(function() return sql "SELECT 1 FROM pg_stat_activity WHERE application_name = 'analysed'" == "" end)
  local rows = sql [[SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relid = 'sched_jobs'::regclass]]
  assert(tonumber(rows) < 20000, rows)
]==])

-- Each change takes the second job and the batch's row. The host takes the first job, that row, and the second job.
for name, change in pairs {
  cancels = [[queue:cancel(ids[2])]],
  replaces = [[queue:submit("other", nil, { key = "b" })]],
} do
  it(name .. " a job without a deadlock while a host records its batch", holds([[
    local WHERE = WHERE .. "%20-cdeadlock_timeout%3D1h"
    local queue, consumer = sched.queue(WHERE, { timeout = 60 }), sched.queue(WHERE, { timeout = 60 })
    local function hold(id)
      local client = assert(io.popen(CLIENT .. " >" .. id, "w"))
      client:write("BEGIN; SELECT 1 FROM sched_jobs WHERE id = ", id, " FOR UPDATE;\n"):flush()
      eventually(function() return read(tostring(id)) == "1\n" end)
      return client
    end
    local function await_waiters(count)
      eventually(function() return sql "SELECT count(*) FROM pg_locks WHERE NOT granted" == count end)
    end
    local ids, completion = queue:batch(function()
      queue:submit("step", 1)
      queue:submit("step", 2, { key = "b" })
    end, { on_complete = "complete" })
    local first, may_end, ended = queue:submit("step", 0), -1, 0
    consumer:handle("step", function(n)
      eventually(function() return may_end >= n end)
      ended = ended + 1
    end, { concurrency = 3 })
    settles(queue, "1 3 0")
    local delay, batch = hold(first), hold(completion) -- the delay makes two runs share a commit
    may_end = 0
    await_waiters "1"
    may_end = 1
    eventually(function() return ended == 2 end)
    may_end = 2
    eventually(function() return ended == 3 end)
    assert(delay:close())
    eventually(function() return not queue:get(first) end)
    await_waiters "1"
    local changing = sched.submit(function() ]] .. change .. [[ end)
    await_waiters "2"
    assert(batch:close())
    changing:get(20)
    same(sql("SELECT remaining, succeeded FROM sched_jobs WHERE id = " .. completion), "0|2")
    sched.shutdown()
  ]]))
end

it("adds jobs, and cancels a plain one, while another host's transaction is held up", holds [[
  local queue = sched.queue(WHERE)
  local plain = queue:after("1h", "step")
  local client = assert(io.popen(CLIENT .. " >locked", "w"))
  local as_a_poll = "pg_advisory_xact_lock_shared(x'73636865'::integer, 'sched_jobs'::regclass::integer)"
  client:write("BEGIN; SELECT 1 FROM ", as_a_poll, ";\n"):flush()
  eventually(function() return read "locked" == "1\n" end)
  queue:batch(function() for key = 1, 3 do queue:submit("step", nil, { key = "k" .. key }) end end)
  queue:submit("step", nil, { key = "k1" })
  assert(queue:cancel(plain) and client:close())
  same(counts(queue), "3 0 0")
]])

it("asks nothing for each idle handler when another has work", holds [==[
  local child = sched.submit(function() return host [[
    local queue = sched.queue(WHERE .. "&application_name=idle")
    for i = 1, 500 do queue:handle("idle" .. i, print) end
    queue:handle("step", function(n) if n < 40 then queue:submit("step", n + 1) else sched.shutdown() end end)
    queue:submit("step", 1)]] end)
  assert(child:get().ok)
  eventually(function() return sql "SELECT 1 FROM pg_stat_activity WHERE application_name = 'idle'" == "" end)
  local scans = sql "SELECT idx_scan FROM pg_stat_user_tables WHERE relid = 'sched_jobs'::regclass"
  assert(tonumber(scans) < 40 * 500, scans)
]==])
