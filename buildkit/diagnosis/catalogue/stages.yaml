# What a build finds out about its own work. output.yaml describes the form.
build:
  wheel-differs:
    summary: A build from a record gave another wheel than the recorded one.
    fix:
      - Compare the two records and the two wheels. Something that the record does not pin has changed, such as a system header or a script.
      - With --container, the record pins the system's packages too.
  source-changed:
    summary: A file of the source changed in the work folder while it was being built.
    fix:
      - Run the same command again. It sets the change aside, and builds the source as it came.
      - To build a change, make it a patch, or use --source.
      - If the build itself writes that file, delete it with a `build.prepare` command.
