local holds = (...).holds

it("refuses what is not a database, and leaves it as it is", holds [[
  assert(io.open("notes.txt", "w")):write(("my notes\n"):rep(100)):close()
  raises('"notes.txt": file is not a database', sched.queue, " notes.txt\r\n")
  same(read "notes.txt", ("my notes\n"):rep(100))
  raises("No such file", sched.queue, "absent/jobs.db")
  raises("not be durable", sched.queue, ":memory:")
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
  assert(result.stderr:find "sched_json.so .* install libjansson%-dev", result.stderr)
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
