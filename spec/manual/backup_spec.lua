local command = require "spec.support.command"
local script = require "spec.support.script"

describe("the nightly backup", function()
  local example = command.read "docs/examples/nightly_backup.lua"
  local files = { ["nightly_backup.lua"] = example, ["data/notes.txt"] = "keep me" }

  local function back_up(folder, checks)
    return script.passes([[
      dofile "nightly_backup.lua"
      local task = sched.tasks()[1]
      task:trigger()
    ]] .. checks .. "task:cancel()", { files = files, args = { folder, "." } })
  end

  it("writes an archive", function()
    back_up("data", [[
      eventually(function() return task:info().runs >= 1 end)
      assert(sh("tar -xzOf backup-*.tar.gz ./notes.txt").stdout == "keep me")
    ]])
  end)

  it("tries again when tar fails", function()
    local result = back_up("absent", [[
      eventually(function() return task:info().attempt == 2 end)
      assert(not sh("ls backup-*.tar.gz").ok)
    ]])
    assert.matches('"tar" exited with status 2', result.stderr)
  end)
end)
