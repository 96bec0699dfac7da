local command = require "spec.support.command"

local FOLDER <const> = "Mes tâches (été) 100%"

local SCRIPT <const> = [[
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local sched, tally, _ = require "sched", require "tally", require "lib.step"
sched.submit(function() tally.add(require "lib.step") end)
local failing = sched.submit(function() return pcall(tally.fail) end)
sched.run()
print(tally.total, failing:info().name, failing:info().placement, select(2, failing:get()))
]]

local TALLY <const> = [[
local tally = { total = 0 }
function tally.add(step) tally.total = tally.total + #step end
function tally.fail() error "no" end
return tally
]]

local STEP <const> = "return [[\na\nb]]\n"

local function crlf(text) return (text:gsub("\n", "\r\n")) end

-- Each adds one line at the top.
local SAVED <const> = {
  ["LF"] = function(text) return "\n" .. text end,
  ["CRLF"] = function(text) return crlf("\n" .. text) end,
  ["a byte order mark"] = function(text) return "\u{FEFF}\n" .. text end,
  ["a shebang"] = function(text) return "#!/usr/bin/env sched\n" .. text end,
  ["all three"] = function(text) return crlf("\u{FEFF}#!/usr/bin/env sched\n" .. text) end,
}

describe("a script and its modules, in a folder with spaces and accents", function()
  for name, save in pairs(SAVED) do
    local function run(verb, lua)
      local result = command.run("", {
        lua = lua,
        options = ("%s '%s/mé nage.lua'"):format(verb, FOLDER),
        files = {
          [FOLDER .. "/mé nage.lua"] = save(SCRIPT),
          [FOLDER .. "/tally.lua"] = save(TALLY),
          [FOLDER .. "/lib/step.lua"] = save(STEP),
        },
      })
      assert.same({ 0, "" }, { result.status, result.stderr })
      return result.stdout
    end

    it("run when saved with " .. name, function()
      local expected = ("3\t%s/mé nage.lua:5\tpinned\t%s/tally.lua:4: no\n"):format(FOLDER, FOLDER)
      assert.equal(expected, run "")
      assert.equal(expected, run("", true))
    end)

    it("are checked when saved with " .. name, function()
      local heading, row = run "check":match "^(.-)\n(.-)\n"
      assert.matches("^Mes tâches %(été%) 100%%/mé nage.lua:4 +once +now +pinned ", row)
      assert.equal(utf8.len(heading:match "^.-SCHEDULE") - #"SCHEDULE", utf8.len(row:match "^.-once") - #"once")
    end)
  end
end)
