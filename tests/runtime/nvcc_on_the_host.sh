# Usage: sh nvcc_on_the_host.sh STAND_IN_RUNTIME NVCC_ARGUMENT...
runtime=$1
shift
for argument; do
  shift
  case $argument in
    -gencode=* | -Xcompiler | -O3) ;;
    -fPIC,*) set -- "$@" $(echo "$argument" | tr , ' ') ;;
    *) set -- "$@" "$argument" ;;
  esac
done
exec c++ -O1 -pthread -I "$runtime" -x c++ "$@"
