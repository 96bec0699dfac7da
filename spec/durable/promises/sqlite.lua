local holds = (...).holds

it("refuses what is not a database, and leaves it as it is", holds [[
  assert(io.open("notes.txt", "w")):write(("my notes\n"):rep(100)):close()
  raises('"notes.txt": file is not a database', sched.queue, " notes.txt\r\n")
  same(read "notes.txt", ("my notes\n"):rep(100))
  raises("No such file", sched.queue, "absent/jobs.db")
  raises("not be durable", sched.queue, ":memory:")
  raises("must begin with postgresql://", sched.queue, "mysql://db/app")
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
