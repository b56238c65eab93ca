# The bus reads policies only from here, whatever the prefix.
install_data('org.cordon.Cordon1.conf', install_dir: '/usr/share/dbus-1/system.d')
install_data('org.cordon.Cordon1.service', install_dir: '/usr/share/dbus-1/system-services')
install_data('org.cordon.Cordon1.xml', install_dir: get_option('datadir') / 'dbus-1/interfaces')
