#!/usr/bin/env bash
# A mistake on the command line gets one line that names it, and costs no file.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

write_program app.cu
cp app.cu original.cu
refuses_briefly 'no input files' mekc
refuses_briefly "cannot read 'absent.cu': No such file" mekc absent.cu
refuses_briefly "cannot read '\.': Is a directory" mekc .
refuses_briefly "unknown flag '--frobnicate'" mekc --frobnicate app.cu
refuses_briefly "did you mean '--use_fast_math'" mekc --use_fast_mat app.cu
refuses_briefly "unknown argument: '-fbogus'" mekc -fbogus app.cu
refuses "invalid value 'c\+\+12'" mekc -std=c++12 app.cu
refuses_briefly "'-o' needs a value" mekc app.cu -o
refuses_briefly "'-rdc' takes true or false, not 'maybe'" mekc -rdc=maybe app.cu
refuses_briefly "'-gencode' takes arch=" mekc -gencode arch=compute_80 app.cu
refuses_briefly "unknown GPU architecture 'pascal'" mekc -arch=pascal app.cu
refuses_briefly "has no GPU architecture 'sm_999'" mekc -arch=sm_999 app.cu
refuses_briefly "cannot make sm_80 code from compute_90" mekc -arch=compute_90 -code=sm_80 app.cu
refuses_briefly "nvcc's '-optix-ir' is not supported" mekc -optix-ir app.cu
refuses_briefly "nvcc's '-m32' is not supported" mekc -m32 app.cu
refuses_briefly "no CUDA toolkit at '/nowhere'" mekc --cuda-path=/nowhere app.cu
refuses_briefly "no host compiler 'g\+\+-4.4'" mekc -ccbin g++-4.4 app.cu
refuses_briefly "unknown processor 'abacus'" mekc --cpu-arch=abacus app.cu
refuses_briefly "cannot write 'absent/app': No such file" mekc app.cu -o absent/app
refuses_briefly "cannot write '\.': Is a directory" mekc app.cu -o .
refuses_briefly "cannot write '/dev/full': No space" mekc -A app.cu -o /dev/full
refuses_briefly "'app.cu' would overwrite an input" mekc app.cu -o app.cu
refuses_briefly 'several sources' mekc -c app.cu original.cu -o both.o
refuses_briefly "cannot read 'absent.txt'" mekc @absent.txt
echo @loop.txt >loop.txt
refuses_briefly "'loop.txt' includes itself" mekc @loop.txt
refuses_briefly "temporary folder in '/nowhere'" env TMPDIR=/nowhere mekc app.cu
refuses 'unable to find library -labsent' mekc app.cu -labsent
limited() { (ulimit "$1" "$2" && "${@:3}"); }
refuses_briefly 'the file size limit \(ulimit -f\) is 4096 bytes' limited -f 4 mekc app.cu
quietly limited -v 8000000 mekc app.cu -o /dev/null
if unshare -rm true 2>/dev/null; then
  refuses_briefly "no space left in '$TMPDIR'" \
    unshare -rm sh -c "mount -t tmpfs -o size=32k none '$TMPDIR' && exec mekc app.cu"
fi
cmp app.cu original.cu

# An interrupted build cleans up. This one waits for a header that never comes.
mkfifo slow.h
echo '#include "slow.h"' >slow.cu
mekc -c slow.cu &
exec 3>slow.h
kill -TERM $!
wait $! || [[ $? == 143 ]]
[[ -z $(ls "$TMPDIR") && ! -e slow.o ]]
