local cjson = require "cjson"
local command = require "spec.support.command"
local hosts = require "spec.status.host"
local unix = require "socket.unix"

local IDLE <const> = 'sched.every_rate("1h", function() say "ran" end, { name = "backup" })'

local function printing(stdout) return { status = 0, stdout = stdout .. "\n", stderr = "" } end
local function refusing(stderr) return { status = 1, stdout = "", stderr = "sched: " .. stderr .. "\n" } end

local function connect(path)
  local client = unix.stream()
  assert(client:connect(path))
  client:settimeout(100)
  return client
end

describe("steering", function()
  it("pauses, triggers, resumes and cancels a task", function()
    local host <close> = hosts.start(IDLE .. ' sched.after("1h", function() end)')
    assert.same(printing 'paused task "backup"', host:sched("pause", "backup"))
    assert.same(printing 'task "backup" was already paused', host:sched("pause", "backup"))
    assert.same({ "paused" }, { host:task "backup".state, host:task "backup".next })

    assert.same(printing 'triggered task "backup"', host:sched("trigger", "backup"))
    host:hear "ran"
    host:await(function(status) return status.counts.runs == 1 and status.tasks[1].state == "paused" end)
    assert.same(printing 'resumed task "backup"', host:sched("resume", "backup"))
    assert.same(printing 'task "backup" was not paused', host:sched("resume", "backup"))
    assert.near(3600, host:task "backup".next_in, 300)

    assert.same(printing 'cancelled task "backup"', host:sched("cancel", "backup"))
    assert.same(refusing 'no task is named "backup"; see sched status', host:sched("cancel", "backup"))
  end)

  it("is seen by the script, and keeps a cron job on its calendar", function()
    local host <close> = hosts.start [[
      local task = sched.cron("0 3 29 2 *", function() end, { name = "leap", tz = "UTC" })
      sched.every_rate("1h", function() say(task:state()) end, { name = "look" })
    ]]
    local planned = host:task "leap".next
    host:sched("pause", "leap")
    host:sched("trigger", "look")
    host:hear "paused"
    host:sched("resume", "leap")
    assert.near(planned, host:task "leap".next, 60)
    assert.equal("02-29 03:00", os.date("!%m-%d %H:%M", math.floor(planned + 30)))
  end)

  it("changes nothing if a name is ambiguous, and offers --id and --all", function()
    local host <close> = hosts.start(IDLE:rep(3, "\n") .. ' sched.after("1h", function() end, { name = "backup2" })')
    local result = host:sched("pause", "backup")
    assert.equal(1, result.status)
    assert.matches('^sched: 3 tasks are named "backup". Add %-%-all, .* %-%-id ID\n', result.stderr)
    assert.equal(0, host:status().counts.paused)

    local id = result.stderr:match "\n(%d+%-%x+) "
    assert.same(printing("paused task " .. id), host:sched("pause", "--id", id))
    assert.equal(id, host:status().tasks[1].id)
    assert.same(printing 'paused 2 of the 3 tasks named "backup"', host:sched("pause", "backup", "--all"))
    assert.equal(3, host:status().counts.paused)
    assert.same(refusing "no task has the id 7-x; see sched status", host:sched("pause", "--id", "7-x"))
  end)

  it("interrupts a run only when told to", function()
    local host <close> = hosts.start(IDLE .. [[
      sched.submit(function()
        local _ <close> = setmetatable({}, { __close = function() say "stopped" end })
        sched.sleep "1h"
      end, { name = "-stuck" })
    ]])
    host:await(function(status) return status.tasks[1].state == "waiting" end)
    assert.same(refusing 'cannot pause task "-stuck": the run in progress is its last',
      host:sched("pause", "--", "-stuck"))
    assert.matches("goes on, unless you add --interrupt", host:sched("cancel", "--", "-stuck").stdout, 1, true)
    assert.is_true(host:task "-stuck".cancelled)
    assert.same(printing 'cancelled task "-stuck"', host:sched("cancel", "--interrupt", "--", "-stuck"))
    host:hear "stopped"
  end)
end)

describe("sched status", function()
  it("aligns wide names, and lets no name or error act on the terminal", function()
    local host <close> = hosts.start [[
      sched.every_rate("1h", function() end, { name = "备份" })
      sched.every_rate("2h", function() end, { name = "a\27[2J\n\u{9b}\u{202e}" })
      sched.every_rate(0, "3h", function() error("no \27]0;disk\7\nsecond line", 0) end, { name = "e\u{301}\255" })
    ]]
    host:await(function(status) return status.counts.failing == 1 and status.counts.running == 0 end)
    local text = host:sched "status".stdout
    assert.matches("^jobs.lua: running, pid " .. host.pid, text)
    assert.matches("\n3 tasks, 1 failing; 1 run, 1 failed;", text)
    for _, line in ipairs {
      "TASK                              STATE    SCHEDULE  NEXT",
      "e\u{301}\u{fffd}                                failing  every 3h  in ",
      "备份                              pending  every 1h  in ",
      [[a\x1b[2J\x0a\xc2\x9b\xe2\x80\xae  pending  every 2h  in ]],
    } do
      assert.matches("\n" .. line, text, 1, true)
    end
    assert.matches([[  x       no \x1b]0;disk\x07...]] .. "\n", text, 1, true)
    assert.not_matches("[\0-\9\11-\31]", text)
    assert.matches([[disk\x07\x0asecond line]], host:sched("status", "e\u{301}").stdout, 1, true)
  end)

  it("pages, searches and prints JSON, and finds the socket in the environment", function()
    local host <close> = hosts.start [[
      for i = 1, 60 do sched.after(3600 * i, function() end, { name = "Job " .. i }) end
    ]]
    assert.matches("\nTasks 1 to 50 of 60; for more, add --offset 50.\n", host:sched "status".stdout, 1, true)
    assert.matches('No task has "x" in its name', host:sched("status", "x").stdout)
    local status = cjson.decode(hosts.output_of(("SCHED_CONTROL=%s %s status 'job 5' --json -n 2 --offset 1")
      :format(command.quote(host.socket), command.quote(command.SCHED))))
    assert.same({ 11, 2, "Job 50", host.url }, { status.total, #status.tasks, status.tasks[1].name, status.url })
  end)

  it("says when no host is there", function()
    local folder <close> = command.temporary_folder()
    local path = folder.path .. "/control"
    assert.same(refusing(path .. ": no host is listening there; was it started with --control?"),
      command.raw { "--control", path, "status" })
  end)

  for message, arguments in pairs {
    ["give --control PATH or set SCHED_CONTROL"] = { "status", "--control", "" },
    ["pause needs a task's name"] = { "pause" },
    ["cancel takes one name; put it in quotes"] = { "cancel", "nightly", "backup" },
    ["pause does not take --interrupt"] = { "pause", "x", "--interrupt" },
    ["-n must be a whole number from 0 to 1000"] = { "status", "-n", "1001" },
  } do
    it("when misused says: " .. message, function()
      local result = command.raw(arguments)
      assert.equal(2, result.status)
      assert.matches(message, result.stderr, 1, true)
    end)
  end
end)

describe("the control socket", function()
  local function run(path, code) return command.raw { "--control", path, "-e", code or "" } end
  local function cannot(path, why) return refusing(("cannot make the control socket %s: %s"):format(path, why)) end

  it("is its owner's alone whatever the umask, which it leaves as it was", function()
    local folder <close> = command.temporary_folder()
    assert.equal("srw-------\n0000", hosts.output_of(("cd %s && umask 0 && %s --control s -e %s"):format(
      command.quote(folder.path), command.quote(command.SCHED),
      command.quote 'os.execute "ls -l s | cut -c -10; umask"')))
  end)

  it("is removed however the script ends", function()
    local folder <close> = command.temporary_folder()
    for code, status in pairs { [""] = 0, ["error 'x'"] = 1, ["os.exit(3)"] = 3, ["require 'lfs'.chdir '/'"] = 0 } do
      hosts.output_of(("cd %s && %s --control s -e %s 2>&1; test $? = %d || touch wrong"):format(
        command.quote(folder.path), command.quote(command.SCHED), command.quote(code), status))
      assert.equal("", hosts.output_of("ls " .. command.quote(folder.path)), code)
    end
  end)

  it("is not taken from a live host, but is from a dead one", function()
    local host <close> = hosts.start(IDLE)
    assert.same(cannot(host.socket, "another process is listening there"), run(host.socket))
    assert.equal(0, host:sched "status".status)
    host:signal "KILL"
    host:wait()
    assert.is_true(hosts.exists(host.socket))
    assert.same(printing "ran", run(host.socket, "print 'ran'"))
  end)

  it("never takes the place of a file, nor removes one that took its place", function()
    local folder <close> = command.temporary_folder()
    local path = folder.path .. "/notes"
    assert.equal(0, run(path, ("os.remove(%q) io.open(%q, 'w'):write 'mine':close()"):format(path, path)).status)
    assert.same(cannot(path, "it exists, and is not a socket"), run(path))
    assert.equal("mine", hosts.output_of("cat " .. command.quote(path)))
  end)

  it("explains a path that cannot be one", function()
    local folder <close> = command.temporary_folder()
    assert.matches("the path is too long for a socket", run(folder.path .. "/" .. ("x"):rep(120)).stderr)
    assert.same(cannot(folder.path .. "/a/b", "its folder does not exist"), run(folder.path .. "/a/b"))
  end)

  it("serves others while clients are silent, slow, deaf or wrong", function()
    local host <close> = hosts.start [[
      for _ = 1, 1000 do sched.after("1h", function() end, { name = ("x"):rep(200) }) end
    ]]
    local silent = {}
    for i = 1, 40 do silent[i] = connect(host.socket) end
    local slow, deaf, gone = connect(host.socket), connect(host.socket), connect(host.socket)
    slow:send '{"verb": "sta'
    deaf:send '{"verb": "status", "limit": 1000}\n'
    gone:send '{"verb": "status", "limit": 1000}\n'
    gone:close()
    assert.equal(0, host:sched "status".status)
    slow:send 'tus"}\n'
    assert.equal(1000, cjson.decode((slow:receive "*a")).total)
    assert.equal(1000, #cjson.decode((deaf:receive "*a")).tasks)

    for _, request in ipairs { "hello\n", "[]\n", '{"verb": "eval"}\n', '{"verb": "pause"}\n', ("x"):rep(8192),
      '{"verb": "status", "offset": -1}\n' } do
      local wrong = connect(host.socket)
      wrong:send(request)
      assert.is_string(cjson.decode((wrong:receive "*l")).error)
      wrong:close()
    end
    for _, client in ipairs { slow, deaf, table.unpack(silent) } do client:close() end
  end)
end)
