project(mmdeploy_net_module CXX)
