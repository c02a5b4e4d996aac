# What a hac.toml may ask for. These rules join the built-in ones for a job that has one.
package nova.sandbox

import rego.v1

inside(path, folder) if startswith(concat("", [path, "/"]), concat("", [trim_right(folder, "/"), "/"]))

readable(path) if {
	inside(path, input.vm.project)
	not inside(input.home, input.vm.project)
}

readable(path) if {
	some folder in data.nova.grants.read
	inside(path, folder)
}

writable(path) if {
	some folder in data.nova.grants.write
	inside(path, folder)
}

deny contains sprintf("%s is outside the project, and you have not granted `read` for it", [path]) if {
	some path in input.vm.reads
	not readable(path)
}

# Even in the project: a file there, such as a git hook, may later run outside the sandbox.
deny contains sprintf("you have not granted `write` for %s", [path]) if {
	some path in input.vm.writes
	not writable(path)
}
