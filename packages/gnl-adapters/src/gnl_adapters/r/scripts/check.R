# Fail unless the package that the argument names is installed. Loading it would take seconds.
package <- commandArgs(trailingOnly = TRUE)
if (!nzchar(system.file(package = package))) {
  message("the package ", package, " is not installed")
  quit(status = 1)
}
