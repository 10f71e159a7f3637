pliant_layer(session USES vm ops serialize ROOMS interface source cache)
include(${PROJECT_SOURCE_DIR}/cmake/BuildId.cmake)
