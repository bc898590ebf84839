add_script_test(rewriter/twins twins.sh)
add_script_test(rewriter/configurations configurations.sh)
