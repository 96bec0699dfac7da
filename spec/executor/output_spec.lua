local command = require "spec.support.command"

-- Four workers write 200 lines each, all at once. A line is one letter, 300 times.
local CHORUS <const> = [[
  local sched = require "sched"
  local store = sched.shared "chorus"
  sched.configure { workers = 4 }
  for letter in ("wxyz"):gmatch "." do
    sched.submit(function()
      local part = letter:rep(100)
      store:incr "ready"
      repeat until store:get "ready" == 4
      for _ = 1, 200 do %s end
    end, { name = "voice", on = "worker" })
  end
  sched.run()
]]

local function assert_whole_lines(text, prefix)
  local counts = {}
  for line in text:gsub("\t", ""):gmatch "(.-)\n" do
    local letter = line:sub(-1)
    assert.equal((prefix or "") .. letter:rep(300), line)
    counts[letter] = (counts[letter] or 0) + 1
  end
  assert.same({ w = 200, x = 200, y = 200, z = 200 }, counts)
end

describe("lines from several workers", function()
  for statement, stream in pairs {
    ["print(part, part, part)"] = "stdout",
    ["io.write(part) io.write(part, part) io.write '\\n'"] = "stdout",
    ["io.stderr:write(part):write(part, part, '\\n')"] = "stderr",
  } do
    it("never mix with " .. statement, function()
      for _, lua in ipairs { false, true } do
        assert_whole_lines(command.run(CHORUS:format(statement), { lua = lua })[stream])
      end
    end)
  end

  it("never mix in the log", function()
    local result = command.run(CHORUS:format "sched.log('info', part:rep(3))")
    assert_whole_lines(result.stderr:gsub("%S+ info", "info"), 'info: task "voice" says: ')
  end)

  it("keep their order around a wait, and lose no unfinished line", function()
    assert.equal("before\njob after\n", command.run([[
      print "before"
      sched.submit(function() io.write "job " end):wait()
      print "after"
    ]]).stdout)
  end)
end)
