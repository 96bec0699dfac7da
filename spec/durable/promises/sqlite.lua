local holds = (...).holds

it("refuses what is not a database, and leaves it as it is", holds [[
  assert(io.open("notes.txt", "w")):write(("my notes\n"):rep(100)):close()
  raises('"notes.txt": file is not a database', sched.queue, " notes.txt\r\n")
  same(read "notes.txt", ("my notes\n"):rep(100))
  raises("No such file", sched.queue, "absent/jobs.db")
  for _, where in ipairs { "mysql://db/app", "file:jobs.db", "sqlite:jobs.db", "Host=db dbname=app" } do
    raises("must begin with postgresql://", sched.queue, where)
  end
  same(sched.queue "./café at 10:30.db":submit "a", 1)
]])

it("reports a full disk, and loses nothing", holds [==[
  local result = sched.exec({ "sh", "-c", 'ulimit -f 400; exec "$0" - "$1"', arg[-1], WHERE }, { stdin = [[
    local queue, count = sched.queue(...), 0
    print(pcall(function() while true do queue:submit("a", ("x"):rep(9000)); count = count + 1 end end))
    print(count)]] })
  local stored = assert(result.stdout:match "^false\t.*queue:submit: cannot use .*\n(%d+)\n$", result.stdout)
  assert(tonumber(stored) > 0)
  same(counts(sched.queue(WHERE)), stored .. " 0 0")
]==])

it("does not write into a file that has been removed", holds [[
  local queue = sched.queue(WHERE)
  sh(("rm '%s'*"):format(WHERE))
  raises("moved or removed", queue.submit, queue, "a")
  queue:submit "b"
  same(sql "SELECT handler FROM sched_jobs", "b")
]])

it("needs no libpq, and names the package of a module that is missing", holds [[
  sched.queue(WHERE)
  assert(not read "/proc/self/maps":find "libpq")
  local result = sh(("cp '%s' alone; LUA_CPATH=none ./alone queue jobs.db list"):format(arg[-1]))
  assert(result.stderr:find "sched_json.so .* install .*libjansson%-dev", result.stderr)
]])

it("is not killed by a file that reaches its size limit as it closes", holds [==[
  local fill = 'local queue = sched.queue(WHERE) for _ = 1, %d do queue:submit("a", ("x"):rep(20000)) end'
  assert(host(fill:format(20)).ok)
  local result = sched.exec({ "sh", "-c", 'ulimit -f 900; exec "$0" - "$1"', arg[-1], WHERE },
    { stdin = "local WHERE = ... " .. fill:format(5) })
  same({ result.code, counts(sched.queue(WHERE)) }, { 0, "25 0 0" })
]==])

it("loses nothing after the script has opened and closed the file itself", holds [[
  local queue = sched.queue(WHERE)
  queue:submit "a"
  io.open(WHERE):close()
  same(sql "SELECT count(*) FROM sched_jobs", "1")
  queue:submit "b"
  same(sql "SELECT count(*) FROM sched_jobs", "2")
]])

it("leaves one file when its last user has gone", holds [[
  assert(host "local queue = sched.queue(WHERE) queue:submit 'a' queue:stats()".ok)
  same({ read(WHERE .. "-wal"), read(WHERE .. "-shm") }, {})
]])

-- The sanitizers do not follow a fork of a process that has threads.
local unless_under = require "spec.executor.support".unless_under
unless_under("asan", unless_under("tsan", it))("refuses a child that would inherit SQLite's locks", holds([[
  local queue = sched.queue(WHERE)
  assert(require "fork"(function()
    raises("after forking", queue.submit, queue, "a")
    raises("fork first", sched.queue, WHERE)
  end)() == 0)
  same(queue:submit "a", 1)
]], { lua = true }))

it("reads only the rows that it needs after ANALYZE #linux", holds [[
  sched.queue(WHERE)
  sql [=[WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
    INSERT INTO sched_jobs (handler, due, data) SELECT 'step', 1 << 60, hex(zeroblob(250)) FROM n;
    ANALYZE; INSERT INTO sched_jobs (handler, state, lease) VALUES ('step', 1, 0)]=]
  local function bytes_read() return tonumber(read "/proc/self/io":match "rchar: (%d+)") end
  local queue, before = sched.queue(WHERE), bytes_read()
  queue:handle("step", function() sched.shutdown() end)
  sched.run()
  assert(bytes_read() - before < 2e6, "it read the table")
]])

it("makes its index again if that is dropped", holds [[
  local queue = sched.queue(WHERE)
  queue:submit "a"
  sql "DROP INDEX sched_jobs_by_priority"
  same(counts(queue), "1 0 0")
]])

it("copies its log into the file only while it holds the write lock #linux #slow", holds [==[
  local fill = [[
    local queue = sched.queue(...)
    for _ = 1, %d do queue:submit("a", ("x"):rep(500000)) end
    os.execute "kill -KILL $PPID"]]
  host(fill:format(60)) -- tracing is slow, so the log is nearly full beforehand
  local result = sched.exec({ "strace", "-fy", "-otrace", "-etrace=fcntl,pwrite64", arg[-1], "-", WHERE },
    { stdin = fill:format(10) })
  assert(result.stderr == "", result.stderr)
  -- The write lock is byte 120 of the log's index.
  local held, copied, has_log = false, 0, false
  for line in io.lines "trace" do
    local lock = line:match "%-shm>.*l_type=(F_%u+).*l_start=120,"
    if lock then held, has_log = lock == "F_WRLCK", true end
    if has_log and line:find "pwrite64%(%d+<[^>]*%.db>" then copied = copied + 1; assert(held, line) end
  end
  assert(copied > 1000, copied)
]==])

it("is named by its whole path if a file in another folder has its name", holds [[
  local first = sched.queue "jobs.db"
  assert(sh "mkdir other".ok and require "lfs".chdir "other")
  local second = sched.queue "jobs.db"
  same(tostring(first), 'queue "jobs.db"')
  assert(tostring(second):find '/other/jobs.db"$')
]])
