add_script_test(rewriter/twins twins.sh)
add_script_test(rewriter/configurations configurations.sh)
add_script_test(rewriter/from_ir from_ir.sh)
