# `cmake --install`, and a .deb from `cpack`.
include(GNUInstallDirs)

install(TARGETS llama-bracket)
foreach(shell bash zsh fish)
  add_custom_command(TARGET llama-bracket POST_BUILD COMMAND llama-bracket completion ${shell} > completion.${shell})
endforeach()
install(FILES ${PROJECT_BINARY_DIR}/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME llama-bracket)
install(FILES ${PROJECT_BINARY_DIR}/completion.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions RENAME _llama-bracket)
install(FILES ${PROJECT_BINARY_DIR}/completion.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d RENAME llama-bracket.fish)
# The binary has the probes and scenarios built in. These are to copy from.
install(DIRECTORY probes scenarios DESTINATION ${CMAKE_INSTALL_DATADIR}/llama-bracket)
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs probes DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "load generator and A/B probe for llama-server")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Tells whether a new build of llama.cpp is safe to switch to, and whether it is\nfaster, with the old build's own drift taken into account.")
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "llama-bracket")
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS bash-completion)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_STRIP_FILES ON)
include(CPack)
