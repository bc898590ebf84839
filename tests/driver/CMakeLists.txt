# Each script is one test of the command line; see common.sh.
file(GLOB scripts CONFIGURE_DEPENDS *.sh)
list(FILTER scripts EXCLUDE REGEX "/common\\.sh$")
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  add_script_test(driver/${name} ${script})
endforeach()
