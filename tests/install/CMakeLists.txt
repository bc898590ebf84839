# The product as users get it. The scripts use the driver tests' helpers.
foreach(name IN ITEMS moved readme setup)
  add_script_test(install/${name} ${name}.sh)
endforeach()
