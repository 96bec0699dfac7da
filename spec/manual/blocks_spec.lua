local command = require "spec.support.command"
local read = command.read

local function paths(patterns)
  local pipe <close> = assert(io.popen("ls " .. patterns))
  return pipe:read "a":gmatch "[^\n]+"
end

local REHEARSE <const> = read "spec/manual/rehearse.lua"

local function rehearse(source)
  return command.run(REHEARSE, { files = { ["example.lua"] = source } })
end

local function runs(source)
  return function()
    local result = rehearse(source)
    assert.equal(0, result.status, result.stderr)
  end
end

describe("the manual", function()
  local blocks = 0
  for path in paths "README.md docs/*.md" do
    local page = read(path)
    for start, source in page:gmatch "```lua\n()(.-)```" do
      local lines_above = page:sub(1, start - 1):gsub("[^\n]", "")
      blocks = blocks + 1
      it(("is right at %s:%d"):format(path, #lines_above + 1), runs(lines_above .. source))
    end
  end

  for path in paths "docs/examples/*.lua" do
    -- These two wait on a real file and need a real worker; examples_spec runs them as they are.
    if not path:find "/log_tailer" and not path:find "/demo" then
      it("is right in " .. path, runs(read(path)))
    end
  end

  it("has blocks that this spec can find", function() assert.is_true(blocks >= 6) end)

  for mistake, source in pairs {
    ["an unknown option"] = "sched.exec({ 'gzip' }, { input = '' })",
    ["a misspelt module"] = "shed.after(1, print)",
    ["an error in a late job"] = "sched.every_rate(1, print); sched.cron('@yearly', error); sched.run()",
  } do
    it("would be caught with " .. mistake, function() assert.equal(1, rehearse(source).status) end)
  end
end)
