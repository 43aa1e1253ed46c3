#!/bin/sh
# Ends this machine at its deadline, once its results have waited long enough, or if nobody gives it work.
root=@ROOT@
watchdog=$root/var/lib/inferbench/watchdog
mkdir -p "${watchdog%/*}"
cat >"$watchdog.new" <<'END'
born=$(date +%s)
# Files in /var/tmp are cleared away in time, so a kept machine has a record of its own.
began=${0%/*}/began
# since succeeds if the flag $1 was last touched at least $2 seconds ago.
since() { touched=$(date -r "$1" +%s 2>/dev/null) && [ "$now" -ge $((touched + $2)) ]; }
due() {
	now=$(date +%s)
	[ -e @BEGAN@ ] && [ ! -e "$began" ] && true >"$began"
	if [ -e @BEGAN@ ] || [ -e "$began" ]; then
		@FOREVER@ && return 1
		[ "$now" -ge @KEPT_DEADLINE@ ] || since @FINISHED@ @KEPT_COLLECT@
		return
	fi
	[ "$now" -ge @DEADLINE@ ] || since @FINISHED@ @COLLECT@ && return
	[ "$now" -ge $((born + @IDLE@)) ] && { [ ! -e @WANTED@ ] || since @WANTED@ @IDLE@; }
}
until due; do sleep 10; done
# A machine that is kept for ever only stops, and its owner may start it again.
@FOREVER@ && true >"$began"
shutdown -h now
# A GPU driver can hang a shutdown.
sleep 300
poweroff -f
END
mv "$watchdog.new" "$watchdog"

# The unit starts on later boots even if cloud-init does not.
cat >"$root/etc/systemd/system/inferbench-watchdog.service" <<END
[Unit]
Description=End this machine when inferbench has done with it
DefaultDependencies=no
After=local-fs.target
[Service]
ExecStart=/bin/sh $watchdog
Restart=always
RestartSec=10
OOMScoreAdjust=-1000
[Install]
WantedBy=multi-user.target
END
systemctl daemon-reload && systemctl enable inferbench-watchdog.service &&
	systemctl start --no-block inferbench-watchdog.service && exit
nohup sh "$watchdog" </dev/null >/dev/null 2>&1 &
