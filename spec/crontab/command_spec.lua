local command = require "spec.support.command"
local crontabs = require "spec.crontab.host"
local hosts = require "spec.status.host"

local folder_with, start = crontabs.folder_with, crontabs.start
local as_root = hosts.output_of "id -u" == "0" and it or pending

--- Runs a crontab, which is named jobs.lua, with a host that is expected to exit.
local function run(text, ...) return command.run(text, { options = "crontab", args = { ... } }) end

describe("sched crontab --check", function()
  it("lists each entry with its next start, and runs nothing", function()
    local result = run("@reboot echo ran >&2\n* * * * * * * echo ran >&2\nCRON_TZ=UTC\n0 12 2 6 * 2099 job", "--check")
    assert.same({ 0, "" }, { result.status, result.stderr })
    assert.matches("^LINE +NEXT +TASK\njobs.lua:1  at the start +@reboot echo ran >&2\njobs.lua:2  %d+%-.*\n"
      .. "jobs.lua:4  2099%-06%-0%dT%d%d:%d%d:00[+-]%d%d:%d%d  CRON_TZ=UTC 0 12 2 6 %* 2099 job\n$", result.stdout)
  end)

  it("reads several files and standard input, which share no variables", function()
    local result = command.run("CRON_TZ=UTC\n@daily a",
      { options = "crontab", args = { "--check", "-" }, stdin = "@daily b" })
    assert.matches("CRON_TZ=UTC @daily a\n%-:1 +%S+  @daily b\n$", result.stdout)
  end)

  it("only warns of a missing user, a day that never comes and MAILTO", function()
    local result = run("MAILTO=a\n@daily no-such-user a\nMAILTO=b\n0 0 31 2 * root b", "--check", "--system")
    assert.equal(0, result.status)
    assert.equal([[
warning: jobs.lua:2: there is no user "no-such-user" on this machine
warning: jobs.lua: MAILTO has no effect: output goes to the log
warning: jobs.lua:4: it never fires: that day-of-month never occurs in that month
]], (result.stderr:gsub("%S+ (.-\n)", "%1")))
  end)
end)

describe("sched crontab", function()
  for _, words in ipairs { "", "--check", "--queue jobs.db" } do
    it("gives each bad line's place and cause, and runs nothing: " .. words, function()
      local text = "@reboot echo ran\n61 * * * * a\n* * * * * * * echo ran\nb\nCRON_TZ=Mars\n@daily c\n@daily"
      local result = command.run(text, { options = "crontab " .. words })
      assert.same({ 1, "" }, { result.status, result.stdout })
      assert.matches('^sched: jobs.lua:2: bad minute "61": expected 0%-59\n'
        .. 'jobs.lua:4: expected five time fields[^\n]*\njobs.lua:6: unknown time zone "Mars"[^\n]*\n'
        .. "jobs.lua:7: expected a command after the schedule\n$", result.stderr)
    end)
  end

  it("refuses a missing file, a missing user, and a user column without --system", function()
    assert.equal("sched: absent: No such file or directory\n", run("", "absent").stderr)
    assert.equal('sched: jobs.lua:1: there is no user "no-such-user" on this machine\n',
      run("@reboot no-such-user true", "--system").stderr)
    assert.matches("add %-%-system\n$", run "@reboot root true".stderr)
    assert.equal(2, command.raw { "crontab", "--check" }.status)
  end)

  it("refuses a weekday as a sixth field, unless there is such a program", function()
    assert.matches('write seven: "0 0 9 * * mon *"', run("0 0 9 * * mon job", "--check").stderr, 1, true)
    local result = command.run("PATH=.\n0 9 * * * mon job",
      { options = "crontab", args = { "--check" }, files = { mon = "" } })
    assert.same({ 0, "" }, { result.status, result.stderr })
  end)

  it("runs a command in HOME, with its shell, variables and input, and logs it", function()
    local folder <close> = folder_with [[
LOGNAME=forged
A = " b "
@reboot { echo "$0 $SHELL $PWD $LOGNAME [$A] $INHERITED"; cat; } >first%100\%%x
SHELL=/bin/bash
HOME=/no/such/folder
@reboot echo "$0 $PWD"; exit 3
]]
    local host <close> = start(folder, "", "env INHERITED=yes SHELL=/bin/false")
    assert.equal(("/bin/sh /bin/sh %s %s [ b ] yes\n100%%\nx\n"):format(folder.path, hosts.output_of "id -un"),
      folder.await("first", "x\n"))
    assert.matches("says: /bin/bash /\n", folder.await(host.log_name, "exited with status 3"))
    assert.matches("crontab:6: HOME does not exist", host:log())
    assert.equal(0, host:stop())
  end)

  as_root("runs an entry as the user that it names", function()
    local folder <close> = folder_with '@reboot nobody echo "$(id -un) $LOGNAME $USER [$PGPASSWORD]"'
    local host <close> = start(folder, "--system", "env PGPASSWORD=secret")
    assert.matches("says: nobody nobody nobody %[%]\n", folder.await(host.log_name, "says: .*\n"))
  end)

  it("keeps its entries over a reload, wherever they move, and its old table if a line is bad", function()
    local folder <close> = folder_with "@reboot echo >>boots; false\n@yearly true\n@yearly true\n@yearly : gone\n"
    local host <close> = start(folder)
    folder.await("boots", "\n")
    assert.equal(0, host:sched("trigger", "@yearly true #2", "--wait").status)

    folder.write "@reboot echo new >>boots\n@yearly : new\n@yearly  true\n@reboot echo >>boots; false\n\n@yearly true\n"
    assert.equal(0, host:sched "reload".status)
    assert.equal(0, host:sched("trigger", "@yearly : new", "--wait").status)
    local runs = { ["@yearly : new"] = 1, ["@yearly true"] = 0, ["@yearly true #2"] = 1 }
    assert.same(runs, host:runs())

    folder.write "@yearly : other\n@yearly\n"
    assert.matches("stay as they were: crontab:2: expected a command", host:sched "reload".stderr)
    assert.same(runs, host:runs())
    assert.same({ 0, "\n" }, { host:stop(), folder.read "boots" })
  end)

  it("with --state, runs @reboot at each start and keeps an entry's history when it moves", function()
    local folder <close> = folder_with "@reboot echo >>boots\n@yearly echo hello\n"
    for starts = 1, 2 do
      local host <close> = start(folder, "--state state.db")
      folder.await("boots", ("\n"):rep(starts))
      assert.equal("", host:sched("trigger", "@yearly echo hello", "--wait").stderr)
      assert.equal(starts, host:runs()["@yearly echo hello"])
      folder.write "@yearly true\n@yearly echo hello\n@reboot echo >>boots\n"
    end
    local history = command.raw { "history", "@yearly echo hello", "--output", "--state", folder.path .. "/state.db" }
    assert.matches("succeeded\n +| hello\n.*succeeded\n +| hello\n$", history.stdout)
  end)

  it("stays while it has no entry, for a reload to bring one", function()
    local folder <close> = folder_with "# nothing yet"
    local host <close> = start(folder)
    folder.write "@yearly true"
    assert.equal(0, host:sched "reload".status)
    assert.same({ ["@yearly true"] = 0 }, host:runs())
  end)
end)

describe("sched crontab as PID 1 #linux", function()
  local UNSHARE <const> = "unshare --map-root-user --pid --fork --mount-proc --kill-child"
  local it = os.execute(UNSHARE .. " true 2>/dev/null") and it or pending

  it("leaves no zombie, and lets a run finish at SIGTERM", function()
    local folder <close> = folder_with [[
@yearly sh orphan.sh
@yearly kill -TERM 1; until test -e go; do sleep 0.01; done; echo done >finished
]]
    command.write(folder.path .. "/orphan.sh", [[
      orphan=$(sleep 0.01 >/dev/null & echo $!)
      while test -e /proc/$orphan; do sleep 0.01; done
      ! grep -s '^State:.*Z' /proc/[0-9]*/status]])
    local host <close> = start(folder, "", UNSHARE)
    assert.equal(0, host:sched("trigger", "@yearly sh orphan.sh", "--wait").status)
    for name in pairs(host:runs()) do
      if name:find "kill" then host:sched("trigger", name) end
    end
    hosts.eventually(function() return host:sched "status".stdout:find "stopping" end)
    command.write(folder.path .. "/go", "")
    assert.same({ 0, "done\n" }, { host:wait(), folder.read "finished" })
  end)
end)
