local command = require "spec.support.command"
local sched = require "sched"

local function printing(stdout)
  return { status = 0, stdout = stdout, stderr = "" }
end

describe("the command's options", function()
  it("are all explained by --help", function()
    local result = command.raw { "--help" }
    assert.same(printing(result.stdout), result)
    assert.matches("^Usage: sched", result.stdout)
    for _, word in ipairs { "-e CODE", "--workers", "--grace", "--version", "exit status" } do
      assert.matches(word, result.stdout, 1, true)
    end
    assert.same(result, command.raw { "-h" })
  end)

  it("include --version, which is the module's", function()
    local result = command.raw { "--version" }
    assert.same(printing(result.stdout), result)
    assert.equal(sched._VERSION, result.stdout:match "^sched (%S+) %(Lua 5%.4[.%d]*%)\n$")
  end)

  it("include -e, which runs code and then its tasks", function()
    local code = "print 'script' sched.after('1ms', function() print 'task' end)"
    assert.same(printing "script\ntask\n", command.raw { "-e", code })
  end)

  it("run -e before a script", function()
    assert.same(printing "7\n", command.run("print(LIMIT)", { options = "-e LIMIT=7" }))
  end)

  it("include --workers, in each spelling", function()
    for options, workers in pairs { ["--workers 3"] = 3, ["--workers=7"] = 7, ["-w0"] = 0 } do
      assert.same(printing(workers .. "\n"), command.run(
        "sched.submit(function() print(sched.configure().workers) end)", { options = options }))
    end
  end)

  it("include --grace, for every scheduler", function()
    local source = "print(sched.configure().grace, sched.new().configure().grace)"
    assert.same(printing "90.0\t90.0\n", command.run(source, { options = "--grace 1m30s" }))
  end)

  it("end at the script's name, or at --", function()
    assert.same(printing "--help\t-e\n",
      command.run("print(...)", { options = "--", args = { "--help", "-e" } }))
  end)

  for message, arguments in pairs {
    ["no script given"] = {},
    ["unknown option --wrokers"] = { "--wrokers", "2", "jobs.lua" },
    ["unknown option -x"] = { "-x" },
    ["--workers needs a value"] = { "--workers" },
    ["-e needs a value"] = { "-e" },
    ["-e can be given only once"] = { "-e", "", "-e", "" },
    ['--workers must be a whole number from 0 to 1024, not "-1"'] = { "--workers", "-1", "-e", "" },
    ['not "2.5"'] = { "--workers", "2.5", "-e", "" },
    ['not "jobs.lua"'] = { "--workers", "jobs.lua" },
    ['--grace "soon" is not a duration'] = { "--grace", "soon", "-e", "" },
    ["it cannot be negative"] = { "--grace", "-1s", "-e", "" },
  } do
    it("when misused give status 2 and one line: " .. message, function()
      local result = command.raw(arguments)
      assert.same({ 2, "" }, { result.status, result.stdout })
      assert.matches("^sched: [^\n]* %(see sched %-%-help%)\n$", result.stderr)
      assert.matches(message, result.stderr, 1, true)
    end)
  end
end)
