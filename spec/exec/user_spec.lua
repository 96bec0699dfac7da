local holds = require("spec.support.script").holds

local function output_of(shell)
  local pipe <close> = assert(io.popen(shell))
  return pipe:read "l"
end

local as_root = output_of "id -u" == "0" and it or pending

describe("the option user", function()
  it("raises for a user that does not exist, and runs nothing", holds [[
    raises('cannot run "touch" as "no%-such%-user": there is no such user',
      sched.exec, { "touch", "ran" }, { user = "no-such-user" })
    raises("there is no such user", sched.exec, { "touch", "ran" }, { user = "" })
    assert(not read "ran")
  ]])

  it("may name the user that the process is", holds [[
    local name = sh("id -un").stdout:sub(1, -2)
    assert(sh("echo $LOGNAME", { user = name }).stdout == name .. "\n")
  ]])

  as_root("gives the program that user's ids, groups and variables", holds [[
    local function as_nobody(line, options)
      options = options or {}
      options.user, options.cwd, options.check = "nobody", "/", true
      return sh(line, options).stdout
    end
    assert(as_nobody "id" == sh("id nobody").stdout)
    assert(as_nobody "echo $USER $LOGNAME $HOME" == sh("echo nobody nobody ~nobody").stdout)
    assert(as_nobody("echo $HOME; cat", { env = { HOME = "/tmp" }, stdin = "in" }) == "/tmp\nin")
  ]])

  as_root("keeps this process's variables from another user, but for the path, zone and locale", holds [[
    local function variables_of(user)
      local script = ('io.write(sched.exec({ "env" }, { user = %q, env = { GIVEN = 1 } }).stdout)'):format(user)
      local env = { PGPASSWORD = "secret", PATHS = "secret", TZ = "UTC", LC_TIME = "C" }
      return "\n" .. sched.exec({ arg[-1], "-e", script }, { env = env, check = true }).stdout
    end
    local theirs = variables_of "nobody"
    assert(not theirs:find "secret", theirs)
    for _, entry in ipairs { "PATH=" .. os.getenv "PATH", "TZ=UTC", "LC_TIME=C", "GIVEN=1", "USER=nobody" } do
      assert(theirs:find("\n" .. entry .. "\n", 1, true), entry)
    end
    assert(variables_of "root":find "\nPGPASSWORD=secret\n")
  ]])

  as_root("passes on no descriptor, and can be stopped", holds [[
    local file <close> = assert(io.open "jobs.lua")
    assert(sh("ls /proc/$$/fd; :", { user = "nobody", cwd = "/" }).stdout == "0\n1\n2\n")
    assert(sched.exec({ "sleep", 200 }, { user = "nobody", timeout = "1ms" }).signal == 15)
  ]])

  as_root("enters cwd and starts the program with that user's rights", holds [[
    sh "mkdir -m 700 private; cp /bin/true private/"
    raises('cannot use "private" as cwd: Permission denied', sh, "true", { user = "nobody", cwd = "private" })
    raises("Permission denied", sched.exec, { "private/true" }, { user = "nobody" })
    assert(sh("cat /proc/$PPID/task/*/children").stdout:find "^%d* ?$", "left a zombie")
  ]])

  it("raises in a process that may not change its user #linux", holds [[
    local argv = { arg[-1], "-e", 'sched.exec({ "echo", "ran" }, { user = "nobody", output = print })' }
    if sh("id -u").stdout == "0\n" then argv = { "setpriv", "--bounding-set=-setuid", table.unpack(argv) } end
    local result = sched.exec(argv)
    assert(result.stdout == "" and result.stderr:find "only root may run a program as another user", result.stderr)
  ]])
end)
