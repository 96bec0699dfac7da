-- Archives a folder every night: sched docs/examples/nightly_backup.lua FOLDER DESTINATION
local sched = require "sched"

local folder, destination = arg[1], arg[2]
assert(folder and destination, "usage: sched nightly_backup.lua FOLDER DESTINATION")

-- One run a night, also when the clocks skip 02:30 or pass it twice.
sched.cron("30 2 * * *", function()
  local archive = ("%s/backup-%s.tar.gz"):format(destination, os.date "%Y-%m-%d")
  local partial = archive .. ".partial" -- so that a failed attempt never passes for a backup
  sched.exec({ "tar", "-czf", partial, "-C", folder, "." }, { check = true, output = "log" })
  assert(os.rename(partial, archive))
  sched.log("info", "backed up", { archive = archive })
end, {
  name = "backup",
  tz = "Europe/Berlin",
  timeout = "45m",
  retry = { attempts = 3, delay = "5m" },
})
