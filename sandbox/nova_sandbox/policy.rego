# What a sandbox may be asked to do. A job runs only if `deny` is empty.
package nova.sandbox

import rego.v1

deny contains "the network is off" if {
	input.network
	input.program != "setup" # the user has approved that very command
	not data.nova.grants.network
}

deny contains sprintf("the variable %s looks like a secret", [name]) if {
	some name in input.env
	regex.match(`API_KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL`, upper(name))
	not data.nova.grants.env[name]
}

private := [concat("", [input.home, "/"]), "/etc/", "/proc/", "/run/", "/var/"]

deny contains sprintf("%s holds too much to be shown to a sandbox", [path]) if {
	some path in input.mounts
	strings.any_prefix_match(private, concat("", [trim_right(path, "/"), "/"]))
}

deny contains sprintf("%s is a private folder", [path]) if {
	some path in input.mounts
	regex.match(`/\.(ssh|aws|gnupg|kube|config)(/|$)`, path)
}

ceilings := {"seconds": 86400, "memory_bytes": 17179869184, "disk_bytes": 17179869184, "output_bytes": 268435456, "processes": 4096}

deny contains sprintf("the limit %s is above %v", [name, ceiling]) if {
	some name, ceiling in ceilings
	input.limits[name] > ceiling
	not data.nova.grants.limits
}
