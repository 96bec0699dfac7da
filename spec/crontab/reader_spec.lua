local reader = dofile "lua/sched/crontab.lua"

local function entry(text, system)
  local crontab = reader.read(text, system)
  assert.same({ {}, 1 }, { crontab.errors, #crontab.entries })
  return crontab.entries[1], crontab.warnings[1]
end

local function names(text, system)
  local list, taken = {}, {}
  for i, each in ipairs(reader.read(text, system).entries) do list[i] = reader.name(each, taken) end
  return list
end

describe("a crontab's entry", function()
  for line, expected in pairs {
    ["5 0 * * * job --flag"] = { "5 0 * * *", "job --flag" },
    ["\t 05\t00  * *\tmon-FRI \t job  # not a comment"] = { "05 00 * * mon-FRI", "job  # not a comment" },
    ["@daily job"] = { "@daily", "job" },
    ["@REBOOT job"] = { nil, "job" },
    ["0 3 * * * A=1 job"] = { "0 3 * * *", "A=1 job" },
    ["0 3 * * * 7z a 2030"] = { "0 3 * * *", "7z a 2030" },
    ["0 3 * * * ls * x"] = { "0 3 * * *", "ls * x" },
    ["0 3 * * * sun rise"] = { "0 3 * * *", "sun rise" },
    ["0 3 * * * 2030-2031 job"] = { "0 0 3 * * * 2030-2031", "job" },
    ["*/5 * * * * * * job"] = { "*/5 * * * * * *", "job" },
    ["0 0 9 ? * Tuesday,fri#2 2030 job"] = { "0 0 9 ? * Tuesday,fri#2 2030", "job" },
  } do
    it("is split after its schedule: " .. line, function()
      local found, warning = entry(line)
      assert.same(expected, { found.expression, found.command, warning })
    end)
  end

  it("has the year in a sixth field, with a warning if that could be a weekday", function()
    local found, warning = entry "*/5 * * * * * job"
    assert.equal("0 */5 * * * * *", found.expression)
    assert.matches('write seven: "*/5 * * * * * *"', warning.message, 1, true)
  end)

  it("has a user in a system crontab", function()
    for _, schedule in ipairs { "17 * * * *", "@reboot", "* * * * * * *" } do
      local found = entry(schedule .. "\twww-data  cd / && job", true)
      assert.same({ schedule, "www-data", "cd / && job" }, { found.schedule, found.user, found.command })
    end
  end)

  for text, expected in pairs {
    [ [[date +\%F]] ] = { "date +%F" },
    [ [[mail joe%Joe,%%Where?%]] ] = { "mail joe", "Joe,\n\nWhere?\n" },
    [ [[cat%50\% \n \\%]] ] = { "cat", "50% \\n \\%\n" },
    [ [[echo '100%' x]] ] = { "echo '100", "' x\n" },
    [ [[echo \\%in]] ] = { "echo \\", "in\n" },
    [ [[echo \\ \$ \]] ] = { [[echo \ \$ \]] },
    [ [[cat%]] ] = { "cat" },
  } do
    it("has its % and \\ read as by Debian's cron: " .. text, function()
      local found = entry("@daily " .. text)
      assert.same(expected, { found.command, found.stdin })
    end)
  end
end)

describe("a crontab's variable", function()
  for line, value in pairs {
    ["A=b"] = "b", ["  A = b  c \t"] = "b  c", ["A=\" b \" "] = " b ", ["A='\"b\"'"] = '"b"', ["'A' = b"] = "b",
    ["A="] = "", ['A=""'] = "", ["A=$HOME:~ # x=y 5%"] = "$HOME:~ # x=y 5%", ["A=it's"] = "it's",
  } do
    it("is taken as it stands: " .. line, function()
      assert.same({ A = value }, entry(line .. "\n@daily job").variables)
    end)
  end

  it("holds for the entries below it, as does a zone", function()
    local entries = reader.read("@daily a\nA=1\nCRON_TZ=UTC\n@daily b\nA=2\nCRON_TZ=\nTZ=UTC\n@daily c").entries
    assert.same({ {}, { A = "1", CRON_TZ = "UTC" }, "2" },
      { entries[1].variables, entries[2].variables, entries[3].variables.A })
    assert.same({ [2] = "UTC" }, { entries[1].zone, entries[2].zone, entries[3].zone })
  end)
end)

describe("a crontab's text", function()
  it("reads alike with CRLF, CR, trailing blanks, a BOM and no last newline", function()
    local clean = "A='b'\n  # comment\n\n@daily cat%in\n1 2 * * * job\n"
    for _, text in ipairs {
      clean:gsub("\n", "\r\n"), clean:gsub("\n", "\r"), clean:gsub("\n", " \t\n"),
      "\u{FEFF}" .. clean, clean:sub(1, -2),
    } do
      assert.same(reader.read(clean), reader.read(text))
    end
  end)

  for line, message in pairs {
    ["export A=1"] = "expected five time fields",
    ["0 3 * job"] = "expected five time fields",
    ["0 3 * * *"] = "expected a command",
    ["@daily %input"] = "expected a command",
    ["0 0 9 * * MON job"] = 'write seven: "0 0 9 * * MON *"',
    ["0 0 9 * * 1-5 job"] = "the sixth field is the year",
    ['A="b" # why'] = 'the value of A begins with "',
    ["SHELL="] = "SHELL is empty",
    ["CRON_TZ=UTC 0 3 * * * job"] = "CRON_TZ takes a zone, and nothing else",
    ["@\0d\0"] = "UTF-16",
  } do
    it(("is refused at the line %q"):format(line), function()
      local errors = reader.read("# one\n\n" .. line).errors
      assert.same({ 1, 3 }, { #errors, errors[1].line })
      assert.matches(message, errors[1].message, 1, true)
    end)
  end
end)

describe("an entry's name", function()
  it("is its own line, whatever stands around it", function()
    assert.same({ "0 3 * * * root job a" }, names("0 3\t* * *  root\tjob  a ", true))
    assert.same({ "@hourly job", "@daily job", "CRON_TZ=UTC @daily job" },
      names "A=1\n@hourly job\n\n@daily job\nCRON_TZ=UTC\n@daily job")
  end)

  it("tells inputs apart, and does not show them", function()
    local list = names "@daily curl -K -%user = ada:secret\n@daily curl -K -%user = bob:secret"
    assert.matches("^@daily curl %-K %-%%%.%.%. %x%x%x%x$", list[1])
    assert.matches("^@daily curl %-K %-%%%.%.%. %x%x%x%x$", list[2])
  end)

  it("is numbered if the line is repeated", function()
    assert.same({ "@daily a", "@daily a #2", "@daily a #3", "@daily a #3 #2" },
      names "@daily a\n@daily a #2\n@daily a\n@daily a #3")
  end)

  it("is short UTF-8 that tells long lines apart", function()
    local long = "@daily " .. ("é"):rep(2000)
    local list = names(("%s a\n%s b\n@daily caf\xe9\27"):format(long, long))
    assert.is_true(#list[1] <= 180 and utf8.len(list[1]) ~= nil)
    assert.same({ list[2] }, names(long .. " b"))
    assert.equal("@daily caf\\xe9\\x1b", list[3])
  end)
end)
